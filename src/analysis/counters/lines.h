#pragma once

#include <span>

#include "analysis/counters/counters.h"
#include "read/model/counter_mapping.h"

namespace gpurec::analysis {

// Turns the counters of functions into the counts of lines, by the rules of llvm-cov.
// Ownership: borrows the names of the functions until Finish.
class LineCounter {
 public:
  // Returns how often the function was entered. Counters past the end of `tallies` are zero.
  uint64_t Add(const model::Mapping& mapping, std::span<const model::Tally> tallies, bool has_full,
               const std::string& function);

  // Fills in the files and the spots, in no order of weight. Throws Error.
  void Finish(Profile& profile);

  struct Value {
    uint64_t count = 0;
    std::optional<uint64_t> full;
  };

 private:
  struct Span {
    model::Position start;
    model::Position end;
    model::Region::Kind kind{};
    Value value;
    const std::string* function = nullptr;
  };

  struct Source {
    std::vector<Span> spans;
    std::map<std::pair<model::Position, size_t>, CountedBranch> branches;
  };

  static std::vector<Span> Combine(std::vector<Span> spans);
  static void FindSpots(const std::string& path, const std::vector<Span>& spans, Profile& profile);
  static const Span* CountedAround(const std::vector<const Span*>& open);
  CountedFile CountLines(const std::string& path, const std::vector<Span>& spans);

  std::map<std::string, Source> sources_;
  size_t lines_ = 0;
};

}  // namespace gpurec::analysis
