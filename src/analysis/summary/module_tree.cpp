#include "analysis/summary/module_tree.h"

#include <map>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

// The folded names of its model and of itself. Models may have parts of the same name.
using BranchKey = std::pair<const model::Name*, const model::Name*>;

BranchKey BranchOf(const model::Module* module) {
  return module != nullptr ? BranchKey(module->Model().folded, module->folded) : BranchKey();
}

}  // namespace

std::vector<Branch> FoldModules(std::span<const Share> rows) {
  std::map<BranchKey, Branch> branches;
  std::map<BranchKey, std::vector<const Branch*>> inside;
  for (const Share& row : rows) {
    const auto [found, is_new] = branches.try_emplace(BranchOf(row.module), row.module);
    Branch& branch = found->second;
    ++branch.instances;
    branch.sum += row;
    if (is_new)
      inside[BranchOf(row.module != nullptr ? row.module->outer : nullptr)].push_back(&branch);
  }
  std::vector<Branch> tree;
  std::vector<const Branch*> pending;
  const auto descend = [&](BranchKey outer) {
    std::vector<const Branch*>& next = inside[outer];
    SortLargestFirst(next, [](const Branch* branch) { return branch->sum.total; });
    pending.insert(pending.end(), next.rbegin(), next.rend());
  };
  for (descend({}); !pending.empty();) {
    const Branch& branch = tree.emplace_back(*pending.back());
    pending.pop_back();
    if (branch.module != nullptr) descend(BranchOf(branch.module));
  }
  return tree;
}

}  // namespace gpurec::analysis
