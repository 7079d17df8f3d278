#include "analysis/counters/sampling.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "read/model/counter_mapping.h"
#include "read/model/names.h"

namespace gpurec::analysis {
namespace {

constexpr uint32_t kVersionOfLlvm23 = 11;
constexpr size_t kWidthInANote = 60;

constexpr std::string_view kRemedy = "rebuild with -mllvm -offload-pgo-sampling=0";

// Our own plugin, which counts for NVIDIA's GPUs, writes the same version and samples nothing.
bool MaySample(const model::CounterSet& set) {
  return static_cast<uint32_t>(set.version) >= kVersionOfLlvm23 &&
         !set.architecture.starts_with("sm_");
}

// The first counter of each function, by its name.
std::map<std::string, uint64_t> EntriesOf(const model::CounterSet& set) {
  const std::map<uint64_t, std::string> symbols = model::DecodeNames(set);
  std::map<std::string, uint64_t> entries;
  for (const event::CounterFunction& function : set.functions) {
    const auto tally = set.tallies.find(function.first);
    Accumulate(entries[NameOfSymbol(symbols.at(function.name_hash))],
               tally != set.tallies.end() ? tally->second.count : 0);
  }
  return entries;
}

}  // namespace

std::string_view ToString(Sampling sampling) {
  constexpr auto kNames = std::to_array<std::string_view>({"none", "possible", "certain"});
  return kNames[static_cast<size_t>(sampling)];
}

// The name of a static function has its file in front.
std::string NameOfSymbol(std::string_view symbol) {
  const size_t cut = symbol.find_last_of(":;");
  return ValidUtf8(model::Demangle(symbol.substr(cut == std::string_view::npos ? 0 : cut + 1)));
}

void SamplingCheck::OnRows(model::Batch batch) {
  model::ForEachRow(batch, [this]<class Row>(const Row& row) {
    if constexpr (std::is_same_v<Row, model::GpuOp>) Add(row);
    if constexpr (std::is_same_v<Row, model::Gap>) with_gaps_.insert(row.process);
  });
}

void SamplingCheck::Add(const model::GpuOp& op) {
  if (op.kind != model::OpKind::kKernel || op.name == nullptr) return;
  const auto volume = [](const std::array<uint32_t, 3>& size) {
    return uint64_t{size[0]} * size[1] * size[2];
  };
  const uint64_t blocks = volume(op.shape.grid);
  const uint64_t block = volume(op.shape.block);
  Threads& threads = launched_[{op.process, op.device}][op.name];
  for (size_t bits = 0; bits < threads.size() && blocks > 0; ++bits)
    Accumulate(threads[bits], (((blocks - 1) >> bits) + 1) * block);
}

SamplingCheck::Verdict SamplingCheck::Judge(std::span<const model::CounterSet* const> sets,
                                            bool counts_entries) const {
  if (std::ranges::none_of(sets, [](const auto* set) { return MaySample(*set); })) return {};

  // A kernel may be in several sets, as a template is, and a launch does not say which ran.
  std::vector<std::map<std::string, uint64_t>> entries;
  std::map<Place, std::map<std::string, uint64_t>> entered;
  for (const model::CounterSet* set : sets) {
    for (const auto& [name, count] : entries.emplace_back(EntriesOf(*set)))
      Accumulate(entered[{set->process, set->device}][name], count);
  }
  const std::string& architecture = sets.front()->architecture;
  bool in_doubt = false;
  for (size_t index = 0; index < sets.size(); ++index) {
    const model::CounterSet& set = *sets[index];
    if (!MaySample(set) || set.tallies.empty()) continue;  // Block 0 is always counted.
    const Place place{set.process, set.device};
    const auto launches = launched_.find(place);
    if (!counts_entries || launches == launched_.end()) {
      in_doubt = true;
      continue;
    }
    bool counts_all_blocks = false;
    bool any_fits = false;
    bool all_fit = !with_gaps_.contains(set.process);
    for (const auto& [kernel, threads] : launches->second) {
      if (!entries[index].contains(kernel->text)) continue;
      const uint64_t counted = entered[place][kernel->text];
      const bool fits = counted == threads.front();
      counts_all_blocks |= fits && threads[1] < threads.front();
      any_fits |= fits;
      all_fit &= fits;
      // A process that was killed has counts of only its earlier launches, which may be any share.
      if (fits || !set.process->complete || std::ranges::count(threads, counted) == 0) continue;
      return {Sampling::kCertain,
              fmt::format("the counts for {} are of only some blocks, which is clang 23's default: "
                          "{} was launched with {} threads, and {} were counted; {}",
                          architecture, model::ShortName(kernel, kWidthInANote),
                          FormatCount(threads.front()), FormatCount(counted), kRemedy)};
    }
    // Where every launch is of one block, there is nothing to leave out.
    in_doubt |= !counts_all_blocks && !(any_fits && all_fit);
  }
  if (!in_doubt) return {};
  return {Sampling::kPossible,
          fmt::format("the counts for {} may be of only one block in eight, which is clang 23's "
                      "default, and no launch in the trace shows whether they are; if the code was "
                      "built so, {}",
                      architecture, kRemedy)};
}

}  // namespace gpurec::analysis
