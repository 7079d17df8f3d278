#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "analysis/memory/caching.h"
#include "analysis/memory/owners.h"
#include "analysis/summary/summary.h"

// Who holds a program's GPU memory, and what grows.
namespace gpurec::analysis {

// What losses have made of a process's figures.
enum class Bound : uint8_t { kExact, kAtLeast, kAtMost, kEither };

std::string_view ToString(Bound bound);

// What is known when both hold.
constexpr Bound operator|(Bound a, Bound b) {
  return static_cast<Bound>(static_cast<uint8_t>(a) | static_cast<uint8_t>(b));
}

// A catalog's losses, so that those of one process are found without a walk through all.
class LossIndex {
 public:
  explicit LossIndex(const model::Catalog& catalog);

  // The first row of each kind: its own, and those that are of no process.
  std::vector<model::Loss> Of(const model::Process& process) const;

 private:
  std::map<const model::Process*, std::map<event::LossKind, model::Loss>> rows_;
};

Bound BoundOf(const model::Process& process, const LossIndex& losses);

struct PoolUse {
  const model::Pool* pool = nullptr;
  uint64_t allocations = 0;
  uint64_t peak_bytes = 0;
  Time peak_time;
  uint64_t end_bytes = 0;  // When the process last launched or allocated, before it tidied up.
  uint64_t unfreed_bytes = 0;

  // Of a pool inside others: what its process's backing pools held on its device at its peak.
  std::optional<uint64_t> reserved_bytes;

  Bound bound{};
  std::vector<Owner> owners;  // At the moment that was asked for.
};

// An owner that holds more and more.
struct Growth {
  Owner owner;  // At the last look.
  uint64_t grown_bytes = 0;
  uint64_t steps = 0;  // Over which it grew; 0 if the process has none.
  Duration time{};
};

// The scratch events that one kernel caused on one device, or that none did.
struct ScratchUse {
  const model::Device* device = nullptr;
  const model::Name* kernel = nullptr;
  const model::Path* place = nullptr;
  uint64_t allocs = 0;
  uint64_t use_once = 0;  // Of those.
  uint64_t launches = 0;
  uint64_t largest_bytes = 0;
  Duration stall{};

  bool on_every_launch() const { return launches > 1 && use_once >= launches; }
};

// A device at its highest sample, by its driver's account. The rest is contexts, code and other
// programs.
struct DeviceUse {
  const model::Device* device = nullptr;
  Time time;
  uint64_t used_bytes = 0;
  uint64_t backing_bytes = 0;
  uint64_t scratch_bytes = 0;
  uint64_t samples = 0;
  bool too_few_samples = false;  // For the highest to be taken as a peak.

  uint64_t unaccounted_bytes() const {
    return used_bytes - std::min(used_bytes, backing_bytes + scratch_bytes);
  }
};

// When owners are wanted.
struct Moment {
  enum class Kind : uint8_t { kPeak, kEnd, kTime };

  Kind kind = Kind::kPeak;
  Duration since_start{};
};

// Points into its own catalog.
struct MemoryReport {
  model::Catalog catalog;
  Time start;
  Moment moment;
  CachedPools cached;
  std::vector<PoolUse> pools;  // The largest peak first, as with the next two.
  std::vector<Growth> growth;
  std::vector<ScratchUse> scratch;
  std::vector<DeviceUse> devices;
  std::vector<model::AllocFailure> failures;  // The latest few, in order.
  uint64_t failure_count = 0;
};

using ReadRows = std::function<model::Catalog(model::Consumer&)>;

// Reads twice, first for the moments that matter and then for what is live at them, so its memory
// grows with the number of owners and not of allocations.
MemoryReport AnalyseMemory(const ReadRows& read, Moment moment = {},
                           const SummaryOptions& options = {});

}  // namespace gpurec::analysis
