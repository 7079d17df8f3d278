// The speed of each stage on the CPU. An event is a call or an operation; a kernel with its launch
// is two events, and three records.

#include <benchmark/benchmark.h>
#include <fcntl.h>

#include <random>

#include "read/files/read.h"
#include "record/collector/collector.h"
#include "record/ring/writer.h"
#include "support/harness.h"

namespace gpurec {
namespace {

constexpr int kKernelsPerRound = 20'000;

// A process that launches a repeating series of kernels, with times as noisy as a real one's.
class Program {
 public:
  Program() {
    ring::RingWriter definitions(mapped_.ring, ring::Family::kDefinitions, 0);
    for (uint32_t id = 1; id <= kNames; ++id) {
      const std::string text = "kernel_" + std::to_string(id);
      benchmark::DoNotOptimize(
          definitions.Append(event::Name{.id = event::NameId{id}, .text = text}));
    }
  }

  void Round() {
    for (int count = 0; count < kKernelsPerRound; ++count) {
      event::Kernel kernel{.grid_x = 132, .block_x = 256};
      kernel.launch = event::LaunchId{++launches_};
      kernel.name = event::NameId{1 + static_cast<uint32_t>(launches_ * 7 % kNames)};
      kernel.state = event::OpState::kDone;
      benchmark::DoNotOptimize(calls_.Open<event::CallEnd>(
          event::Launch{.time = Later(), .id = kernel.launch, .name = kernel.name}));
      calls_.Close(event::CallEnd{.time = Later()});
      kernel.start = Later();
      kernel.end = Later();
      benchmark::DoNotOptimize(ops_.Append(kernel));
    }
  }

  void Collect() { collector_.Poll(collector::Collector::Flush::kEverything); }
  const std::string& path() const { return trace_.path(); }

 private:
  static constexpr uint32_t kNames = 50;

  Time Later() { return now_ += Duration(2000 + (random_() % 2000)); }

  testing::TemporaryFolder folder_;
  File trace_ = File::Open(folder_.path() + "/trace", O_RDWR | O_CREAT, 0600);
  ring::RingDirectory directory_ =
      ring::RingDirectory::Create(folder_.path(), Clock(), ring::kDefaultRingBytes, trace_);
  ring::MappedRing mapped_ = directory_.CreateRing();
  ring::RingWriter calls_{mapped_.ring, ring::Family::kCalls, 1};
  ring::RingWriter ops_{mapped_.ring, ring::Family::kOps, 2};
  collector::FileSink sink_{trace_, 0};
  collector::Collector collector_{directory_, sink_};
  std::minstd_rand random_{std::random_device()()};
  uint64_t launches_ = 0;
  Time now_ = directory_.manifest().clock.Now();
};

void Rate(benchmark::State& state, const char* unit, double per_iteration) {
  state.counters[unit] = {per_iteration, benchmark::Counter::kIsIterationInvariantRate};
}

void Collector(benchmark::State& state) {
  Program program;
  while (state.KeepRunning()) {
    state.PauseTiming();
    program.Round();
    state.ResumeTiming();
    program.Collect();
  }
  Rate(state, "records", 3 * kKernelsPerRound);
}

void Summary(benchmark::State& state) {
  constexpr int kRounds = 100;
  Program program;
  for (int round = 0; round < kRounds; ++round) {
    program.Round();
    program.Collect();
  }
  while (state.KeepRunning()) {
    analysis::Summarizer summarizer;
    benchmark::DoNotOptimize(
        summarizer.Finish(files::ReadTraces({&program.path(), 1}, summarizer)).lost);
  }
  Rate(state, "events", 2 * kKernelsPerRound * kRounds);
}

BENCHMARK(Collector)->Unit(benchmark::kMillisecond);
BENCHMARK(Summary)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace gpurec
