// The real tool library in the stand-in for ROCr, in one process so that a sanitizer sees both.

#include <gtest/gtest.h>

#include <map>

#include "record/ring/directory.h"
#include "record/ring/reader.h"
#include "workloads/hsa_device.h"

namespace gpurec {
namespace {

using namespace workload;

constexpr int kThreads = 4;
constexpr int kRounds = 5;
constexpr int kLaunches = 100;

// A queue of its own for each round, with every kind of work and scratch.
void Work(const HsaDevice& device) {
  const hsa_agent_t gpu = device.gpu.handle;
  for (int round = 0; round < kRounds; ++round) {
    const HsaSignal done;
    HsaQueue queue(gpu);
    for (const char* name : {"shallow", "deep", "huge"}) queue.Launch(device.code.Kernel(name));
    const HsaKernel tick = device.code.Kernel("tick");
    for (int index = 0; index < kLaunches; ++index) {
      queue.Write(tick, index % 3 == 0 ? done.Expect() : hsa_signal_t(), HsaQueue::Order::kAny);
      if (index % 5 == 0) queue.Ring();
      if (index % 40 == 0) queue.Synchronize();
    }
    queue.Synchronize();
    done.RequireFired();
    hsa_amd_profiling_dispatch_time_t times{};
    Check(hsa_amd_profiling_get_dispatch_time(gpu, done.handle(), &times));
    EXPECT_LT(times.start, times.end);

    auto* buffer = static_cast<char*>(device.gpu.Allocate(64));
    Check(hsa_amd_memory_async_copy(buffer, gpu, buffer + 32, gpu, 32, 0, nullptr, done.Expect()));
    done.Wait();
    Check(hsa_amd_memory_pool_free(buffer));
  }
}

using Tally = std::map<std::string, int64_t>;

Tally Count(const ring::RingDirectory& directory) {
  Tally tally;
  const auto add = [&]<class Event>(const Event& event) {
    if constexpr (std::is_same_v<Event, event::Launch>) ++tally["launches"];
    if constexpr (std::is_base_of_v<event::Op, Event>) {
      ++tally[event.state == event::OpState::kDone ? "timed" : "untimed"];
    }
    if constexpr (std::is_same_v<Event, event::Scratch>) {
      const bool allocates = event.op == event::ScratchOp::kAlloc;
      tally["live scratch"] += static_cast<int64_t>(event.bytes) * (allocates ? 1 : -1);
      tally["joined scratch"] += int{event.launch != event::LaunchId::kNone};
    }
  };
  for (const uint32_t number : directory.ListRings()) {
    const ring::MappedRing mapped = ring::RingDirectory::MapRing(directory.OpenRing(number));
    ring::RingReader(mapped.ring).ForEachUnread([&](const ring::Piece& piece) {
      ring::ForEachRecord(piece.records, [](uint32_t /*thread*/) {}, add);
    });
  }
  return tally;
}

TEST(HsaTool, RecordsAllThatThreadsDoAcrossTwoStartsOfTheRuntime) {
  const auto directory =
      ring::RingDirectory::Create(ring::DefaultParent(), Clock::Calibrate(),
                                  ring::kDefaultRingBytes, File::Open("/dev/null", O_RDONLY));
  setenv(ring::kRunVariable, directory.path().c_str(), 1);
  constexpr int kStarts = 2;
  for (int start = 0; start < kStarts; ++start) {
    const HsaDevice device;
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) thread = std::jthread(Work, std::cref(device));
    threads.clear();
    Check(hsa_shut_down());
  }
  Tally tally = Count(directory);
  directory.Remove();

  constexpr int kQueues = kStarts * kThreads * kRounds;
  EXPECT_EQ(tally["launches"], kQueues * (kLaunches + 4));
  EXPECT_EQ(tally["timed"], tally["launches"]);
  EXPECT_EQ(tally["live scratch"], 0);
  EXPECT_EQ(tally["joined scratch"], kQueues * std::stoi(std::getenv("SCRATCH_PER_QUEUE")));
}

}  // namespace
}  // namespace gpurec
