#pragma once

#include <array>
#include <map>
#include <set>
#include <span>
#include <string>

#include "read/model/catalog.h"

namespace gpurec::analysis {

// Whether counts are of only some of the blocks that ran.
enum class Sampling : uint8_t { kNone, kPossible, kCertain };

std::string_view ToString(Sampling sampling);

// What a launch or a report calls the function that a profile knows by `symbol`.
std::string NameOfSymbol(std::string_view symbol);

// From LLVM 23 on, code for a GPU counts only in the blocks whose number is a multiple of 8, or of
// another power of two that a flag gives. Nothing in the code object's data says which. So this
// holds the threads that entered each kernel, by its first counter, against those that were
// launched.
class SamplingCheck final : public model::Consumer {
 public:
  struct Verdict {
    Sampling sampling = Sampling::kNone;
    std::string note;  // The evidence and the remedy, unless it is kNone.
  };

  void OnRows(model::Batch batch) override;

  // Of sets of one architecture, whose names can be read. `counts_entries` says whether a
  // function's first counter is at its entry.
  Verdict Judge(std::span<const model::CounterSet* const> sets, bool counts_entries) const;

 private:
  static constexpr size_t kMostBits = 16;

  using Place = std::pair<const model::Process*, const model::Device*>;

  // At N, the threads of the blocks whose number is a multiple of 2^N.
  using Threads = std::array<uint64_t, kMostBits + 1>;

  void Add(const model::GpuOp& op);

  std::map<Place, std::map<const model::Name*, Threads>> launched_;
  std::set<const model::Process*> with_gaps_;
};

}  // namespace gpurec::analysis
