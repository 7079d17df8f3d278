#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/timeline/buckets.h"

// GPU time by where it came from.
namespace gpurec::analysis {

enum class Grouping : uint8_t { kKernel, kLine, kFunction, kZone, kOperator, kModule };

constexpr auto kGroupingNames =
    std::to_array<std::string_view>({"kernel", "line", "function", "zone", "op", "module"});

// The time that the rows are weighed by.
enum class Weight : uint8_t {
  kWork,
  kIdle,      // At the place where the host was.
  kCritical,  // On the critical path: the GPU's work, and the host's time.
};

struct BreakdownOptions {
  Grouping by{};
  Weight weight{};
  bool libraries = false;  // The innermost frame of all, and not that of the user's own code.
  bool shapes = false;     // An operator apart for each set of input shapes.
};

// Kernels, copies and fills, or else what the weight is of. The times are plain sums.
struct Share {
  std::string name;  // Empty for the work that has no such origin.
  model::Site site;
  const model::Module* module = nullptr;
  uint64_t count = 0;
  Duration total{};
  Duration on_host{};  // Of the critical path: the part that is not the GPU's work.
  Duration steady{};   // Of idle time: the part in the steady state.
  Duration self{};     // Of a zone or a module: outside those in it.
  Duration forward{};
  Duration backward{};

  // Parts of the total, by how the origin is known.
  Duration inherited{};
  Duration from_forward{};  // The part of that which has its forward operator's stack.
  Duration captured{};
  Duration uncertain{};

  uint64_t host_count = 0;  // Of a zone or an operator.
  Duration host_time{};

  std::vector<Entry> work;  // That it is the sum of.

  void Add(const Entry& entry);
  Share& operator+=(const Share& other);
};

// All the rows of one name.
struct Totals {
  const model::Name* name = nullptr;
  uint64_t count = 0;
  Duration total{};
  Duration longest{};
  uint64_t bytes = 0;        // Of copies and fills.
  WorkClass work_class{};    // Of kernels.
  Duration error{};          // Of GPU work: how far an estimated total may be off, at about 95%.
  Duration gpu_time{};       // Of zones on the host: the work launched in them.
  bool is_operator = false;  // The same.
};

struct FamilyTotal {
  model::Family family{};
  uint64_t count = 0;
  Duration total{};
};

// The most time first.
std::vector<FamilyTotal> FamiliesOf(std::span<const Totals> kernels);

// The most GPU time first. Work counts for every zone or module that is round it, and otherwise
// once.
std::vector<Share> BreakDown(std::span<const Entry> entries, std::span<const Totals> zones,
                             const BreakdownOptions& options);

// The same, in no order.
std::vector<Share> Group(std::span<const Entry> entries, std::span<const Totals> zones,
                         const BreakdownOptions& options);

// "ProfilerStep" for "ProfilerStep#12".
std::string_view WithoutSerial(std::string_view zone);

}  // namespace gpurec::analysis
