#include "analysis/summary/module_tree.h"

#include <map>

#include "analysis/order.h"

namespace gpurec::analysis {

std::vector<Branch> FoldModules(std::span<const Share> rows) {
  std::vector<const Share*> outermost_first;
  for (const Share& row : rows) outermost_first.push_back(&row);
  std::ranges::stable_sort(outermost_first, {}, [](const Share* row) {
    return row->module != nullptr ? row->module->depth : 0;
  });

  // The parts of a sequence are numbered too, and are one only where they are of one class.
  std::map<std::tuple<const Branch*, const model::Name*, const model::Name*>, Branch> branches;
  std::map<const model::Module*, const Branch*> branch_of;
  std::map<const Branch*, std::vector<const Branch*>> inside;
  for (const Share* row : outermost_first) {
    const model::Module module = row->module != nullptr ? *row->module : model::Module();
    const Branch* outer = module.outer != nullptr ? branch_of[module.outer] : nullptr;
    Branch& branch =
        branches.try_emplace({outer, module.folded, module.type}, row->module).first->second;
    if (branch.instances++ == 0) inside[outer].push_back(&branch);
    branch.sum += *row;
    branch_of[row->module] = &branch;
  }

  std::vector<Branch> tree;
  std::vector<const Branch*> pending;
  const auto descend = [&](const Branch* outer) {
    std::vector<const Branch*>& next = inside[outer];
    SortLargestFirst(next, [](const Branch* branch) { return branch->sum.total; });
    pending.insert(pending.end(), next.rbegin(), next.rend());
  };
  for (descend(nullptr); !pending.empty();) {
    const Branch* branch = pending.back();
    pending.pop_back();
    tree.push_back(*branch);
    descend(branch);
  }
  return tree;
}

}  // namespace gpurec::analysis
