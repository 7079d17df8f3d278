#include "show/text/prometheus.h"

#include <fmt/format.h>

#include <vector>

#include "read/model/enum_names.h"

namespace gpurec::report {
namespace {

using analysis::Condition;
using analysis::RankAndGpu;
using analysis::StepTimes;
using analysis::Vitals;
using analysis::Workload;

// An empty value is no label.
struct Labels {
  Labels With(std::string_view name, std::string_view value) const {
    if (value.empty()) return *this;
    std::string more = fmt::format("{}{}{}=\"", text, text.empty() ? "" : ",", name);
    for (const char each : value) {
      if (each == '"' || each == '\\') more += '\\';
      more += each;
    }
    return {more + '"'};
  }

  static Labels Of(const RankAndGpu& whose) {
    const auto text = [](auto number) { return number ? std::to_string(*number) : ""; };
    return Labels()
        .With("rank", text(whose.rank))
        .With("device", text(whose.device))
        .With("uuid", whose.uuid);
  }

  std::string text;
};

class Exposition {
 public:
  // The samples that follow are of this metric. With none, it is left out.
  void Begin(std::string_view type, std::string_view name, std::string_view help) {
    name_ = fmt::format("gpurec_{}", name);
    head_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  void Add(const Labels& labels, auto value, std::string_view suffix = "") {
    text_ += std::exchange(head_, {}) + name_;
    text_ += labels.text.empty() ? fmt::format("{} {}\n", suffix, value)
                                 : fmt::format("{}{{{}}} {}\n", suffix, labels.text, value);
  }

  void Add(const Labels& labels, Duration time, std::string_view suffix = "") {
    Add(labels, std::chrono::duration<double>(time).count(), suffix);
  }

  void One(std::string_view type, std::string_view name, std::string_view help, auto value) {
    Begin(type, name, help);
    Add({}, value);
  }

  std::string Take() { return std::move(text_); }

 private:
  std::string name_;
  std::string head_;
  std::string text_;
};

void AddSteps(const Vitals& vitals, Exposition& out) {
  out.Begin("histogram", "step_duration_seconds", "The length of the main loop's steps.");
  for (const auto& [whose, workload] : vitals.workloads) {
    const Labels labels = Labels::Of(whose);
    uint64_t count = 0;
    for (size_t index = 0; index < StepTimes::kBounds.size(); ++index) {
      const double bound = static_cast<double>(StepTimes::kBounds[index]) / 1e6;
      out.Add(labels.With("le", fmt::to_string(bound)), count += workload.steps.counts[index],
              "_bucket");
    }
    out.Add(labels.With("le", "+Inf"), count += workload.steps.counts.back(), "_bucket");
    out.Add(labels, workload.steps.total, "_sum");
    out.Add(labels, count, "_count");
  }
}

void AddWork(const Vitals& vitals, Exposition& out) {
  const auto each = [&](std::string_view name, std::string_view help, auto Workload::* total) {
    out.Begin("counter", name, help);
    if (vitals.workloads.empty()) out.Add({}, Workload().*total);
    for (const auto& [whose, workload] : vitals.workloads)
      out.Add(Labels::Of(whose), workload.*total);
  };
  each("kernels_total", "Kernels, with each node of a graph.", &Workload::kernels);
  each("transfers_total", "Copies and fills.", &Workload::transfers);
  each("gpu_busy_seconds_total", "Time in which the GPU ran this run's work.", &Workload::busy);
  each("gpu_untimed_seconds_total", "Time that is not known to be busy or idle.",
       &Workload::untimed);
  each("collective_seconds_total", "Time in which communication kernels ran.", &Workload::comm);
  each("collective_exposed_seconds_total", "The part of that with no other kernel running.",
       &Workload::exposed_comm);
  each("collective_wait_seconds_total", "Time that collectives waited for this run's other ranks.",
       &Workload::waiting);
  out.Begin("counter", "gpu_idle_seconds_total", "Time between the GPU's work, by its cause.");
  for (const auto& [whose, workload] : vitals.workloads) {
    for (const auto& [cause, time] : workload.idle)
      out.Add(Labels::Of(whose).With("cause", cause), time);
  }
  out.Begin("counter", "kernel_seconds_total", "Time of the kernels that have lately taken most.");
  for (const auto& [name, time] : vitals.kernels) out.Add(Labels().With("kernel", name), time);
  out.Begin("gauge", "pool_bytes", "Live memory. Pools of different levels overlap.");
  for (const analysis::PoolBytes& pool : vitals.pools) {
    out.Add(Labels::Of(pool.whose).With("pool", pool.name).With("level", pool.level), pool.bytes);
  }
}

void AddConditions(const Vitals& vitals, Exposition& out) {
  using Sample = event::DeviceSample;
  const auto gauge = [&](std::string_view name, std::string_view help, auto Sample::* field,
                         double unit) {
    out.Begin("gauge", name, help);
    for (const auto& [whose, condition] : vitals.conditions) {
      if (const auto value = condition.sample.*field; value != 0)
        out.Add(Labels::Of(whose), static_cast<double>(value) * unit);
    }
  };
  gauge("gpu_memory_used_bytes", "Memory that all programs use.", &Sample::memory_used_bytes, 1);
  gauge("gpu_power_watts", "Power that the GPU draws.", &Sample::power_mw, 1e-3);
  gauge("gpu_temperature_celsius", "The GPU's temperature.", &Sample::celsius, 1);
  gauge("gpu_clock_hertz", "The clock of its multiprocessors.", &Sample::core_mhz, 1e6);
  out.Begin("gauge", "gpu_throttled", "1 while this holds its clock down.");
  for (const auto& [whose, condition] : vitals.conditions) {
    using enum event::Throttle;
    for (const event::Throttle cause : {kPower, kHeat, kHardware}) {
      const auto bit =
          static_cast<uint32_t>(condition.sample.throttle) & static_cast<uint32_t>(cause);
      out.Add(Labels::Of(whose).With("reason", model::ToString(cause)), int{bit != 0});
    }
  }
  out.Begin("counter", "gpu_errors_total", "Errors that are not known to be a program's.");
  for (const auto& [whose, condition] : vitals.conditions)
    out.Add(Labels::Of(whose), condition.errors);
  // Each is there from the start, or the first of its kind would be no increase.
  out.Begin("counter", "gpu_events_total", "What the GPU has reported of its health.");
  for (const auto& [whose, condition] : vitals.conditions) {
    for (uint8_t number = 1; !model::ToString(event::Ailment{number}).empty(); ++number) {
      const auto found = condition.events.find(event::Ailment{number});
      out.Add(Labels::Of(whose).With("kind", model::ToString(event::Ailment{number})),
              found != condition.events.end() ? found->second : 0);
    }
  }
}

void AddRecorder(const Vitals& vitals, const WatchState& state, Exposition& out) {
  uint64_t lost = 0;
  out.Begin("counter", "losses_total", "What is not in the trace, by its kind and the reason.");
  for (const auto& [kind, count] : vitals.lost) {
    out.Add(Labels().With("what", kind.first).With("reason", kind.second), count);
    lost += count;
  }
  out.One("counter", "lost_total", "All of that together.", lost);
  out.Begin("counter", "overhead_seconds_total", "Time that recording has added to the program.");
  for (const auto& [rank, cost] : vitals.costs) out.Add(Labels::Of({rank}), cost);
  if (state.budget_ppm != 0)
    out.One("gauge", "overhead_budget_ratio", "The value of --overhead.", state.budget_ppm / 1e6);
  out.One("counter", "watcher_cpu_seconds_total", "CPU time for these metrics and for saves.",
          state.cpu_time);
  out.One("gauge", "watcher_lag_seconds", "How far the reading is behind the run.", state.lag);
  out.One("counter", "watcher_gaps_total", "How often it has had to miss a part.", state.gaps);
}

void AddSaves(const SaveCounts& counts, Exposition& out) {
  out.Begin("counter", "triggers_total", "Events that --save-when asks for.");
  for (const auto& [kind, count] : counts.events)
    out.Add(Labels().With("event", model::ToString(kind)), count);
  out.One("counter", "saves_total", "Windows that have been saved.", counts.saves);
  out.Begin("counter", "triggers_skipped_total", "Events that no save tells of.");
  for (const auto& [reason, count] : {std::pair("crowded", counts.crowded),
                                      {"milder", counts.milder},
                                      {"no_room", counts.no_room},
                                      {"failed", counts.failed}}) {
    out.Add(Labels().With("reason", reason), count);
  }
}

}  // namespace

std::string PrometheusText(const Vitals& vitals, const WatchState& state) {
  Exposition out;
  out.One("gauge", "recording", "1 until the run has ended.", int{state.is_live});
  out.One("gauge", "updated_timestamp_seconds", "When these figures were made.",
          state.wall_time.time_since_epoch());
  out.One("gauge", "hung", "1 while GPU work has been stuck for too long.", int{state.hangs});
  AddSteps(vitals, out);
  AddWork(vitals, out);
  AddConditions(vitals, out);
  AddRecorder(vitals, state, out);
  AddSaves(state.saves, out);
  return out.Take();
}

}  // namespace gpurec::report
