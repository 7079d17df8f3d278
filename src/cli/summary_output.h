#pragma once

#include <string>

#include "analysis/summary.h"

namespace gpurec::cli {

struct TextLimits {
  size_t rows = 0;   // In each table.
  size_t width = 0;  // Names are shortened to fit.
};

std::string SummaryText(const analysis::Summary& summary, const model::Catalog& catalog,
                        TextLimits limits);
std::string SummaryJson(const analysis::Summary& summary, const model::Catalog& catalog);

// "8,120 kernels in 3.40 s, GPU busy 58%, nothing lost"
std::string Headline(const analysis::Summary& summary);

}  // namespace gpurec::cli
