#include "show/text/modules.h"

#include <fmt/format.h>

#include "analysis/summary/module_tree.h"
#include "base/quantity.h"
#include "read/model/origins/signs.h"
#include "show/text/hardware/section.h"

namespace gpurec::report {
namespace {

// "    q_proj ×32 (Linear)"
std::string BranchText(const analysis::Branch& branch, const SummaryPage& page) {
  const model::Module* module = branch.module;
  if (module == nullptr) return "(in no module)";
  std::string text = std::string(size_t{2} * module->depth, ' ') +
                     page.FitEnd((branch.instances > 1 ? module->folded : module->name)->text);
  if (branch.instances > 1) text += " ×" + FormatCount(branch.instances);
  const bool says_type = module->type == nullptr || module->name->text.ends_with(')') ||
                         module->folded->text.ends_with("_*");
  return says_type ? text : text + " (" + page.Fit(module->type) + ")";
}

void AddReachOf(const std::vector<analysis::Branch>& tree, const analysis::Summary& summary,
                SummaryPage& page) {
  std::vector<analysis::Share> sums(tree.size());
  std::ranges::transform(tree, sums.begin(), &analysis::Branch::sum);
  const auto names = [&](const SummaryPage& narrow) {
    SummaryPage::Cells cells;
    for (const analysis::Branch& branch : tree) cells.push_back(BranchText(branch, narrow));
    return cells;
  };
  AddReach(summary, sums, analysis::Grouping::kModule, names, page);
}

Duration CompiledTime(const analysis::TimeSpent& work) {
  Duration total{};
  for (const analysis::Entry& entry : work.entries) {
    const analysis::Bucket& bucket = *entry.bucket;
    if (IsWork(bucket.charge) && Shows(bucket.stack, model::sign::kRunsCompiled))
      Accumulate(total, entry.total);
  }
  return total;
}

}  // namespace

bool AddModuleTree(const analysis::Summary& summary, SummaryPage& page) {
  std::vector<analysis::Branch> tree =
      FoldModules(BreakDown(summary, {.by = analysis::Grouping::kModule}));
  if (std::ranges::none_of(tree, &analysis::Branch::module)) return false;
  const bool trains = std::ranges::any_of(
      tree, [](const analysis::Branch& branch) { return branch.sum.backward > Duration(); });

  // A tree needs more rows than a list. A branch is never larger than the one that it is in.
  constexpr size_t kBranchesInARow = 4;
  const size_t all = tree.size();
  if (page.rows() < all / kBranchesInARow) {
    std::vector<Duration> totals;
    totals.reserve(all);
    for (const analysis::Branch& branch : tree) totals.push_back(branch.sum.total);
    std::ranges::sort(totals, std::greater());
    std::erase_if(tree, [&](const analysis::Branch& branch) {
      return branch.sum.total < totals[(page.rows() * kBranchesInARow) - 1];
    });
  }

  std::vector<TextTable::Column> columns{{"on the GPU"}, {"share"}, {"self"}, {"module", kLeft}};
  if (trains) columns.insert(columns.begin() + 2, {{"forward"}, {"backward"}});
  TextTable table(std::move(columns));
  for (const analysis::Branch& branch : tree) {
    const analysis::Share& sum = branch.sum;
    SummaryPage::Cells cells{
        FormatDuration(sum.total), FormatShare(sum.total, summary.all_work.total),
        sum.self > Duration() ? FormatDuration(sum.self) : "", BranchText(branch, page)};
    if (trains)
      cells.insert(cells.begin() + 2, {FormatDuration(sum.forward), FormatDuration(sum.backward)});
    table.AddRow(std::move(cells));
  }
  page.WholeTable(table);
  if (tree.size() < all) {
    page.Line(
        fmt::format("and {}; --top 0 shows all", Counted(all - tree.size(), "smaller module")));
  }
  AddReachOf(tree, summary, page);
  if (const Duration compiled = CompiledTime(summary.work); compiled > Duration()) {
    page.Gap();
    page.Paragraph("", FormatDuration(compiled) +
                           " ran under torch.compile, and is charged to the module that was "
                           "compiled; to see further in, compile each layer by itself");
  }
  return true;
}

}  // namespace gpurec::report
