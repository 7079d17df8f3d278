#pragma once

#include <string>

#include "analysis/summary/summary.h"
#include "show/text/limits.h"

namespace gpurec::report {

std::string SummaryText(const analysis::Summary& summary, const model::Catalog& catalog,
                        TextLimits limits);

// These three have one table in place of all the others.
std::string BreakdownText(const analysis::Summary& summary, const model::Catalog& catalog,
                          const analysis::BreakdownOptions& options, TextLimits limits);
std::string RequestsText(const analysis::Summary& summary, const model::Catalog& catalog,
                         TextLimits limits);
std::string StepsText(const analysis::Summary& summary, const model::Catalog& catalog,
                      TextLimits limits);

// "8,120 kernels in 3.40 s, GPU busy 58%, nothing lost"
std::string Headline(const analysis::Summary& summary);

}  // namespace gpurec::report
