// The hooks and the engine behind them, against the stand-in driver. Each test has a process of its
// own, since the engine starts once.

#include <cuda.h>
#include <dlfcn.h>

#include <set>
#include <thread>

#include "record/sdk/session_fixture.h"
#include "record/sources/cuda/stamps/controller.h"
#include "record/sources/cuda/stamps/device/arena.h"
#include "record/sources/cuda/stamps/engine.h"
#include "record/sources/cuda/stamps/hooked_call.h"

// The stand-in's handles and graphs are kept to the end, as are the engine's.
extern "C" [[gnu::visibility("default")]] const char*
__lsan_default_suppressions() {  // NOLINT: the sanitizer names it.
  return "leak:libcuda.so\n";
}

namespace gpurec::cuda::stamps {
namespace {

using namespace std::chrono_literals;

void Ok(CUresult status) { ASSERT_EQ(status, CUDA_SUCCESS); }

void LaunchOn(CUstream stream, const char* name,
              decltype(&cuLaunchKernel) launch = cuLaunchKernel) {
  CUfunction kernel = nullptr;
  Ok(cuModuleGetFunction(&kernel, nullptr, name));
  Ok(launch(kernel, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
}

// Launches, replays, allocations and new streams, with both kinds of entry point.
void Churn(int rounds) {
  const auto handed_out = reinterpret_cast<decltype(&cuLaunchKernel)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernel"));
  for (int round = 0; round < rounds; ++round) {
    CUstream stream = nullptr;
    CUgraph graph = nullptr;
    CUgraphExec exec = nullptr;
    CUdeviceptr memory = 0;
    Ok(cuStreamCreate(&stream, 0));
    Ok(cuMemAlloc(&memory, 256));
    Ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int node = 0; node < 3; ++node) LaunchOn(stream, "node");
    Ok(cuStreamEndCapture(stream, &graph));
    Ok(cuGraphInstantiateWithFlags(&exec, graph, 0));
    Ok(cuGraphDestroy(graph));
    for (int step = 0; step < 100; ++step) {
      LaunchOn(stream, "tick");
      LaunchOn(stream, "tock", handed_out);
      if (step % 10 == 0) Ok(cuGraphLaunch(exec, stream));
    }
    Ok(cuMemsetD8Async(memory, 0, 256, stream));
    Ok(cuGraphExecDestroy(exec));
    Ok(cuStreamSynchronize(stream));
    Ok(cuMemFree(memory));
    Ok(cuStreamDestroy(stream));
  }
}

class Hooked : public testing::InSession {
 protected:
  void SetUp() override {
    const gpurec_session_options options{.size = sizeof(options),
                                         .sink = gpurec_buffer_sink(buffer.get()),
                                         .flags = GPUREC_SESSION_BACKENDS,
                                         .overhead = 0.2};
    ASSERT_EQ(gpurec_session_start(&options), GPUREC_OK) << gpurec_last_error();
    Ok(cuInit(0));
    ASSERT_TRUE(stamps::Start(*gpurec_backend_recorder(recorder::kBackendAbi)));
  }
};

TEST_F(Hooked, CountsTheWorkOfSeveralThreadsExactly) {
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(Churn, 10);
  }
  const testing::Tables tables = Stop();
  std::map<std::string, uint64_t> counts;
  for (const analysis::Totals& row : tables.summary.kernels) counts[row.name->text] = row.count;
  EXPECT_EQ(counts, (decltype(counts){{"node", 1200}, {"tick", 4000}, {"tock", 4000}}));
  EXPECT_EQ(tables.summary.lost, 0);
  EXPECT_GT(tables.Tally()["tick unsampled"], 0);
}

TEST(Arena, LendsTheLowestRoomAndJoinsWhatComesBack) {
  Arena arena(10);
  std::array leases{arena.Lend(3), arena.Lend(3), arena.Lend(3)};
  EXPECT_EQ(arena.Lend(2), nullptr);
  leases[0] = leases[2] = nullptr;
  EXPECT_EQ(arena.Lend(4)->first, 6);
  leases[1] = nullptr;
  EXPECT_EQ(arena.Lend(10)->first, 0);
}

TEST(Thread, GivesLaunchesThatDifferInAnyWayKeysOfTheirOwn) {
  constexpr std::array<uint32_t, 3> kSizes{1, 2, 1024};
  constexpr size_t kLaunches = 19683;  // Every choice of those for nine numbers.
  Thread thread;
  std::set<uint64_t> keys;
  for (size_t launch = 0; launch < kLaunches; ++launch) {
    size_t choices = launch;
    const auto next = [&] { return kSizes[std::exchange(choices, choices / 3) % 3]; };
    thread.last_kernel = event::NameId{next()};
    auto* function = std::bit_cast<CUfunction>(uintptr_t{next()});
    keys.insert(
        thread.KeyOf({function, {next(), next(), next()}, {next(), next(), next()}, next()}));
  }
  EXPECT_EQ(keys.size(), kLaunches);
}

TEST(Thread, DrawsAsOftenAsTheWeightOfASampleSays) {
  for (const uint16_t interval : {uint16_t{1}, uint16_t{7}, uint16_t{1000}}) {
    Thread thread;
    Queue queue;
    Cohort cohort;
    cohort.set_interval(interval);
    int drawn = 0;
    for (int launch = 0; launch < 4000 * interval; ++launch) {
      drawn += int{thread.Draws(cohort)};
      thread.Count(cohort, queue);
    }
    EXPECT_EQ(cohort.interval(), interval);
    EXPECT_NEAR(drawn, 4000, 400);
  }
}

// Ten seconds of a frequent short kernel and a rare long one, at 20 µs a sample.
struct Planned {
  explicit Planned(Duration logging_a_launch, bool queued = false, Duration waiting_a_tick = {},
                   double detail = 1) {
    frequent.queued = queued;
    Controller::Learn(frequent, 5us);
    Controller::Learn(rare, 5ms);
    std::array<double, 2> owed{};
    for (int tick = 0; tick < 200; ++tick) {
      for (const auto& [cohort, launches, due] :
           {std::tuple(&frequent, 2000U, &owed.front()), {&rare, 1U, &owed.back()}}) {
        cohort->launches += launches;
        controller.ChargeLogging(logging_a_launch * launches);
        for (*due += static_cast<double>(launches) / cohort->interval(); *due >= 1; --*due) {
          if (controller.GrantSample(*cohort)) controller.ChargeSample(*cohort, 20us);
        }
      }
      controller.NoteWait(waiting_a_tick);
      controller.Plan(50ms, 1, detail);
    }
    spent = controller.TakeSpending();
  }

  Cohorts cohorts;
  Controller controller{10'000, cohorts};
  Cohort& frequent = cohorts.Find(1, 0, {}, Method::kGated);
  Cohort& rare = cohorts.Find(2, 0, {}, Method::kGated);
  event::Spending spent;
};

TEST(Controller, SpendsMoreWhileTheDetailIsRaised) {
  const Planned run(0ns, false, {}, 5);
  EXPECT_NEAR(static_cast<double>(run.spent.timing_ns) / 1e10, 0.035, 0.003);
}

TEST(Controller, SpendsWhatLoggingLeavesAndTimesEveryRareLongKernel) {
  for (const Duration logging : {0ns, 100ns}) {
    const Planned run(logging);
    EXPECT_NEAR(static_cast<double>(run.spent.logging_ns + run.spent.timing_ns) / 1e10, 0.007,
                0.0015);
    EXPECT_EQ(run.rare.interval(), 1);
    EXPECT_GT(run.frequent.interval(), 50);
  }
}

TEST(Controller, StillTakesSomeSamplesWhenLoggingIsOverTheBudget) {
  const Planned run(1us);
  EXPECT_NEAR(static_cast<double>(run.spent.timing_ns) / 1e10, 0.0015, 0.001);
}

TEST(Controller, DoesNotChargeLoggingThatABusyGpuHidesFromAHostThatWaits) {
  const Planned run(200ns, /*queued=*/true, 20ms);
  EXPECT_LT(run.spent.logging_ns, 1'000'000);
  EXPECT_NEAR(static_cast<double>(run.spent.timing_ns) / 1e10, 0.007, 0.0015);
}

TEST(Controller, ChargesLoggingIfTheGpuHasNoQueueOrTheHostNeverWaits) {
  for (const bool queued : {false, true}) {
    const Planned run(200ns, queued, queued ? 0ms : 20ms);
    EXPECT_EQ(run.spent.logging_ns, 200 * 2001 * 200);
    EXPECT_LT(run.spent.timing_ns, 25'000'000);
  }
}

TEST(Controller, LetsNoWildSampleStarveTheOtherCohorts) {
  for (int wild = 0; wild < 4; ++wild) {
    Cohorts cohorts;
    Controller controller{1000, cohorts};
    Cohort& hit = cohorts.Find(1, 0, {}, Method::kGated);
    Cohort& spared = cohorts.Find(2, 0, {}, Method::kGated);
    for (int sample = 0; sample < 8; ++sample) {
      for (Cohort* cohort : {&hit, &spared}) {
        cohort->launches += 10'000;
        if (controller.GrantSample(*cohort)) controller.ChargeSample(*cohort, 20us);
        Controller::Learn(*cohort, sample == wild && cohort == &hit ? 2000us : 5us);
      }
      controller.Plan(50ms, 1);
    }
    EXPECT_LT(spared.interval(), 3 * hit.interval());
  }
}

TEST(Controller, SeldomDrawsACohortThatCannotBeStamped) {
  Cohorts cohorts;
  Controller controller{10'000, cohorts};
  Cohort& cohort = cohorts.Find(1, 0, {}, Method::kGated);
  cohort.launches = 2000;
  EXPECT_TRUE(controller.GrantSample(cohort));
  controller.Plan(50ms, 1);
  EXPECT_GT(cohort.interval(), 50);
}

// As a training job on a slow host, where logging and marks leave nothing for samples. Its warm-up
// has one layer, then a pause, and then the other layers at once, which empties the account.
TEST(Controller, SamplesEveryCohortAgainAfterAWarmUpOnSmallData) {
  constexpr size_t kKernels = 55;
  Cohorts cohorts;
  Controller controller{10'000, cohorts};
  Thread thread;
  thread.random = 1;
  Queue queue;
  std::array<int, kKernels> samples{};
  const auto step = [&](size_t layers, Duration length) {
    for (size_t launch = 0; launch < layers * kKernels; ++launch) {
      Cohort& cohort = cohorts.Find(1 + (launch % kKernels), 0, {}, Method::kGated);
      const bool drawn = thread.Draws(cohort) && controller.GrantSample(cohort);
      thread.Count(cohort, queue);
      if (!drawn) continue;
      controller.ChargeSample(cohort, 25us);
      Controller::Learn(cohort, length);
      ++samples[launch % kKernels];
    }
    controller.ChargeLogging(layers * 35us);
    controller.ChargeMark(layers * 4us);
    controller.Plan(50ms, 1);
  };
  step(1, 5us);
  step(11, 5us);
  samples = {};
  controller.TakeSpending();
  for (int index = 0; index < 200; ++index) step(12, 80us);
  EXPECT_GE(std::ranges::min(samples), 2);
  EXPECT_LT(controller.TakeSpending().timing_ns, 20'000'000);
}

}  // namespace
}  // namespace gpurec::cuda::stamps
