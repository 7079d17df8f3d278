#pragma once

#include <span>
#include <vector>

#include "analysis/summary/breakdown.h"

namespace gpurec::analysis {

// The modules of one name and class, but for their numbers.
struct Branch {
  const model::Module* module = nullptr;  // One of them. Null for the work that is in none.
  size_t instances = 0;
  Share sum;
};

// Makes a tree of the rows of Grouping::kModule. Each branch is followed by those inside it, the
// largest first.
std::vector<Branch> FoldModules(std::span<const Share> rows);

}  // namespace gpurec::analysis
