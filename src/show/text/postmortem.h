#pragma once

#include <string>
#include <vector>

#include "analysis/postmortem/postmortem.h"

namespace gpurec::report {

// A few lines on what went wrong. None if nothing did.
std::vector<std::string> Verdict(const analysis::Postmortem& postmortem);

// The verdict, and then every process and stream.
std::string PostmortemText(const analysis::Postmortem& postmortem, const model::Catalog& catalog);

}  // namespace gpurec::report
