// What it costs to say where a launch came from. origins.py loads this under a recording.

#include <nvtx3/nvToolsExt.h>

#include <thread>
#include <vector>

#include "paired.h"
#include "record/recorder/recorder.h"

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

// One call, after as much other memory has been written as empties the two inner caches.
template <class Work>
double TimeCold(Work work) {
  static std::vector<char> other(size_t{4} << 20);
  for (size_t at = 0; at < other.size(); at += 64) asm volatile("" : "+m"(++other[at]));
  return bench::Time(work, 1);
}

// Under as many different functions.
template <int kDepth, class Work>
[[gnu::noinline]] void Under(const Work& work) {
  if constexpr (kDepth == 0) {
    work();
  } else {
    Under<kDepth - 1>(work);
  }
  asm volatile("");  // Or the call becomes a jump.
}

// False if this thread has no stack to measure.
bool MeasureStack(gpurec::recorder::Recorder& recorder, const char* what) {
  if (recorder.Here().stack == gpurec::event::PathId::kNone) return false;
  const auto here = [&] { recorder.Here(); };
  bench::Paired(what, [&] { return TimeEach(here); }, "two counter reads", TimeCounterReads);
  bench::Paired(
      "  with cold caches", [&] { return TimeCold(here); }, "nothing",
      [] { return TimeCold([] {}); });
  return true;
}

}  // namespace

// False if there was no stack to measure.
extern "C" [[gnu::visibility("default")]] bool Measure() {
  gpurec::recorder::Recorder* recorder = gpurec_backend_recorder(gpurec::recorder::kBackendAbi);
  if (recorder == nullptr || !MeasureStack(*recorder, "A repeated Python stack of depth 40")) {
    return false;
  }
  bool measured = false;
  std::thread([&] {
    Under<14>(
        [&] { measured = MeasureStack(*recorder, "A repeated native stack of about depth 20"); });
  }).join();
  const auto range = [] {
    nvtxRangePushA("attention.forward");
    nvtxRangePop();
  };
  bench::Paired(
      "An NVTX range", [&] { return TimeEach(range); }, "two counter reads", TimeCounterReads);
  return std::fflush(stdout) == 0 && measured;
}
