#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/summary/summary.h"

// What changed between two runs. Only the time of a step decides the verdict: less kernel time in a
// step that is no shorter is not a gain.
namespace gpurec::analysis {

enum class Verdict : uint8_t { kSame, kFaster, kSlower };

std::string_view ToString(Verdict verdict);

template <class T>
struct Both {
  T before{};
  T after{};
};

// Sums over all the devices.
struct Amount {
  uint64_t count = 0;  // These three for the whole run.
  Duration total{};
  Duration host_total{};
  double step_count = 0;  // These two for the mean steady step,
  Duration step_total{};
  Duration step_host_total{};  // and this for the mean of all the steps.
};

struct Change : Both<Amount> {
  std::string name;

  bool came() const { return before.count == 0 && after.count > 0; }
  bool went() const { return before.count > 0 && after.count == 0; }
};

struct PeakChange : Both<std::optional<uint64_t>> {
  std::string pool;  // The highest peak of the pools of this name.
};

struct RunFigures {
  StepSource source{};
  uint64_t steps = 0;  // Those that are steady.
  Duration median{};
  Duration p99{};
  Duration span{};                // The longest of any device.
  std::vector<Duration> lengths;  // Of the steps, the shortest first. It may be a sample.
  std::vector<Duration>
      prefills;  // The same, of those steps if there are requests. `lengths` lacks them.
  std::vector<std::string> findings;
};

struct Diff {
  Verdict verdict{};
  bool by_steps = false;     // If not, a run has none or they are unlike, and spans are compared.
  bool of_prefills = false;  // They are what got slower, so the figures are theirs.
  bool tested = false;       // There are enough steps for a test.
  double change = 0;         // Of the median step or the span: 0.1 is a tenth longer.
  double p_slower = 1;       // These two only if tested.
  double p_faster = 1;
  Both<RunFigures> runs;

  Both<Duration> compared;  // The two medians or spans.

  // The largest change first: for each step if `by_steps`, else in all.
  std::vector<Change> overview;  // Kernel time, busy time, and idle time by cause.
  std::vector<Change> kernels;   // With copies and fills.
  std::vector<Change> lines;
  std::vector<Change> zones;
  std::vector<PeakChange> peaks;
  std::vector<std::string> notes;

  // For the way in which it changed.
  double p() const { return change > 0 ? p_slower : p_faster; }

  // `limit` is a share: 0.05 for 5%.
  bool RoseAbove(double limit) const;

  Duration GpuTime(const Amount& amount) const {
    return by_steps ? amount.step_total : amount.total;
  }
  Duration HostTime(const Amount& amount) const {
    return by_steps ? amount.step_host_total : amount.host_total;
  }
};

struct Compared {
  const Summary& summary;
  const model::Catalog& catalog;
};

// Throws Error if a run has neither GPU work nor steps, so that no gate passes on an empty trace.
Diff Compare(const Compared& before, const Compared& after);

}  // namespace gpurec::analysis
