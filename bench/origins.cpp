// What it costs to say where a launch came from. origins.py loads this under a recording.

#include <nvtx3/nvToolsExt.h>

#include <thread>

#include "paired.h"
#include "recorder/recorder.h"

namespace {

constexpr int kRepeats = 2000;

template <class Work>
double TimeEach(Work work) {
  std::this_thread::sleep_for(std::chrono::milliseconds(2));  // For the collector to keep up.
  return bench::Time(
      [&] {
        for (int done = 0; done < kRepeats; ++done) work();
      },
      kRepeats);
}

double TimeCounterReads() {
  return TimeEach([] {
    asm volatile("" : : "r"(gpurec::Clock::ReadTicks()), "r"(gpurec::Clock::ReadTicks()));
  });
}

}  // namespace

// False if there was no stack to measure.
extern "C" [[gnu::visibility("default")]] bool Measure() {
  gpurec::recorder::Recorder* recorder = gpurec_backend_recorder(gpurec::recorder::kBackendAbi);
  if (recorder == nullptr || recorder->Here().stack == gpurec::event::PathId::kNone) return false;
  bench::Paired(
      "A repeated Python stack of depth 40", [&] { return TimeEach([&] { recorder->Here(); }); },
      "two counter reads", TimeCounterReads);
  const auto range = [] {
    nvtxRangePushA("attention.forward");
    nvtxRangePop();
  };
  bench::Paired(
      "An NVTX range", [&] { return TimeEach(range); }, "two counter reads", TimeCounterReads);
  return std::fflush(stdout) == 0;
}
