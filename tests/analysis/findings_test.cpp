#include <gtest/gtest.h>

#include <regex>

#include "analysis/diff/diff.h"
#include "analysis/diff/significance.h"
#include "analysis/scene.h"
#include "base/error.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using model::Memory;
using testing::At;
using testing::Scene;

// Adds to a step that has 10 ms of healthy work, which is done at `at`. Returns its new end.
using Plant = Duration (*)(Scene& scene, Duration at, int step, bool faulty);

void Play(Scene& scene, Plant plant, bool faulty) {
  Duration at{};
  for (int step = 1; step <= 20; ++step) {
    scene.Step(at);
    scene.From({"train.py:1:healthy"}).Kernel("gemm", at, at + 5us, at + 10ms);
    at = plant(scene.From({"train.py:2:planted"}), at + 10ms, step, faulty);
  }
  scene.Step(at);
}

std::string Ids(const Summary& summary) {
  std::string ids;
  for (const Finding& finding : summary.findings) ids += std::string(finding.id) + ";";
  return ids;
}

// Adds a kernel of 10 µs that is launched at `at`, and returns its end.
Duration Then(Scene& scene, Duration at) {
  scene.Kernel("next", at, at, at + 10us);
  return at + 10us;
}

Duration LateLaunches(Scene& scene, Duration at, int /*step*/, bool faulty) {
  for (int count = 0; count < 100; ++count) {
    scene.Kernel("tiny", faulty ? at + 15us : at - 1ms, at + (faulty ? 20us : 1us), at + 22us);
    at += 22us;
  }
  return at;
}

Duration Loader(Scene& scene, Duration at, int /*step*/, bool faulty) {
  scene.Zone("enumerate(DataLoader)", at - 8ms, faulty ? at + 3ms : at);
  return Then(scene, faulty ? at + 3ms : at);
}

Duration GapBetweenSteps(Scene& /*scene*/, Duration at, int /*step*/, bool faulty) {
  return at + (faulty ? 2995us : 295us);
}

Duration HostWork(Scene& scene, Duration at, int /*step*/, bool faulty) {
  scene.Zone("tokenize", at - 1ms, faulty ? at + 3ms : at);
  return Then(scene, faulty ? at + 3ms : at);
}

// The host needs 40 µs for a launch, which the queue hides unless it waits each time.
Duration Synchronizes(Scene& scene, Duration at, int /*step*/, bool faulty) {
  Duration host = at - 10ms + 5us;
  for (int count = 0; count < 30; ++count) {
    if (faulty) scene.Call("cudaStreamSynchronize", std::exchange(host, at + 5us), at + 5us);
    const Duration start = faulty ? host + 45us : at;
    scene.Kernel("next", host + 40us, start, start + 100us);
    host += 45us;
    at = start + 100us;
  }
  return at;
}

Duration Pageable(Scene& scene, Duration at, int /*step*/, bool faulty) {
  const Duration end = at + (faulty ? 2ms : 400us);
  scene.Copy(faulty ? Memory::kPageable : Memory::kPinned, at - 1ms, at, end);
  return end;
}

Duration DeviceCopy(Scene& scene, Duration at, int /*step*/, bool faulty) {
  if (faulty) scene.Copy(Memory::kDevice, at - 1ms, at, at + 2ms);
  return faulty ? at + 2ms : at;
}

Duration ExposedCopy(Scene& scene, Duration at, int /*step*/, bool faulty) {
  const Duration start = faulty ? at : at - 3ms;
  scene.OnStream(2).Copy(Memory::kPinned, at - 5ms, start, start + 2ms);
  scene.OnStream(1);
  return faulty ? at + 2ms : at;
}

Duration SlowLaunch(Scene& scene, Duration at, int /*step*/, bool faulty) {
  const Duration start = faulty ? at + 2ms : at;
  scene.Launch("cudaLaunchKernel", at - 1ms, faulty ? start : at - 995us, "fresh", start,
               start + 10us);
  return start + 10us;
}

Duration BlockingCopy(Scene& scene, Duration at, int /*step*/, bool faulty) {
  scene.Call("clEnqueueReadBuffer", at - 5ms, faulty ? at + 2ms : at - 3ms);
  return Then(scene, faulty ? at + 2ms : at);
}

Duration Allocation(Scene& scene, Duration at, int /*step*/, bool faulty) {
  scene.Call("cudaMalloc", faulty ? at : at - 5ms, faulty ? at + 2ms : at - 3ms);
  return Then(scene, faulty ? at + 2ms : at);
}

Duration ScratchStall(Scene& scene, Duration at, int step, bool faulty) {
  const Duration stall = faulty || step == 7 ? 2ms : 0ms;
  const model::Origin origin = scene.Kernel("spill", at - 1ms, at + stall, at + 3ms).origin;
  scene.builder().Add(model::Scratch{.process = scene.process(),
                                     .start = At(at),
                                     .end = At(at + stall),
                                     .kernel = scene.Name("spill"),
                                     .origin = origin});
  return at + 3ms;
}

Duration UseOnce(Scene& scene, Duration at, int step, bool faulty) {
  const model::Origin origin = scene.Kernel("spill", at - 1ms, at + 20us, at + 3ms).origin;
  scene.builder().Add(model::Scratch{.process = scene.process(),
                                     .device = scene.device(),
                                     .start = At(at),
                                     .end = At(at + 20us),
                                     .kernel = scene.Name("spill"),
                                     .origin = origin,
                                     .op = event::ScratchOp::kAlloc,
                                     .use_once = faulty || step < 5});
  return at + 3ms;
}

Duration SmallGrid(Scene& scene, Duration at, int /*step*/, bool faulty) {
  scene.Kernel("reduce", at - 1ms, at, at + 4ms).shape.grid = {faulty ? 5U : 50U, 5, 1};
  return at + 4ms;
}

Duration Throttle(Scene& scene, Duration at, int step, bool faulty) {
  const auto reason = faulty ? event::Throttle::kHeat : event::Throttle::kSetting;
  scene.builder().Add(model::DeviceSample{{.time = At(at),
                                           .core_mhz = step > 1 ? 1500U : 2000U,
                                           .throttle = step > 1 ? reason : event::Throttle::kNone},
                                          nullptr,
                                          scene.device()});
  return at;
}

// A slow first step is start-up.
Duration SlowStep(Scene& scene, Duration at, int step, bool faulty) {
  if (step != (faulty ? 12 : 1)) return at;
  scene.Kernel("checkpoint", at - 1ms, at, at + 50ms);
  return at + 50ms;
}

Duration Communication(Scene& scene, Duration at, int /*step*/, bool faulty) {
  const Duration start = faulty ? at : at - 3ms;
  scene.Kernel("ncclAllReduce", at - 5ms, start, start + 3ms);
  return start + 3ms;
}

struct Case {
  const char* id;
  Plant plant;
  Duration cost;
  const char* evidence;
  const char* origin = "train.py:2 in planted";
  Duration slack{};
};

std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.id; }

class Findings : public ::testing::TestWithParam<Case> {};

TEST_P(Findings, APlantedFaultIsTheOnlyOne) {
  Scene scene;
  Play(scene, GetParam().plant, true);
  ASSERT_EQ(Ids(scene.summary()), GetParam().id + std::string(";"));
  const Finding& finding = scene.summary().findings[0];
  // The cost of a wait is what the replay gains without it, which has the usual delays.
  EXPECT_LE(std::chrono::abs(finding.cost - GetParam().cost), GetParam().slack)
      << finding.cost.count();
  EXPECT_NE(finding.text.find(GetParam().evidence), std::string::npos) << finding.text;
  EXPECT_EQ(finding.origin, GetParam().origin);
  EXPECT_FALSE(finding.remedy.empty());
  EXPECT_LT(At(0ms), finding.start);
  EXPECT_LT(finding.start, finding.end);
  EXPECT_LE(finding.end, scene.summary().steps.steady_end);
}

TEST_P(Findings, ItsHealthyTwinHasNone) {
  Scene scene;
  Play(scene, GetParam().plant, false);
  EXPECT_EQ(Ids(scene.summary()), "");
}

// The calls that the plants name are evidence, and so only the words round them are looked at.
TEST_P(Findings, SpeakOnlyOfWhatTheDevicesApiHas) {
  using enum event::Api;
  const std::string of_cuda = "cuda|nvidia|nvlink|nvtx|tensor core|tf32|multiprocessor|warp";
  const std::string of_rocm = "hip[_ ]|hsa_|rocm|amd|miopen";
  const std::string of_both = of_cuda + "|" + of_rocm;
  for (const auto& [api, foreign] : {std::pair(kCuda, of_rocm),
                                     {kHsa, of_cuda},
                                     {kOpenCl, of_both + "|blocks|stream|graph"},
                                     {kUnknown, of_both}}) {
    for (const bool in_pytorch : {false, true}) {
      if (in_pytorch && api == kOpenCl) continue;
      Scene scene;
      scene.builder().catalog().devices[0].api = api;
      if (in_pytorch) scene.Kernel("at::native::fill", 0us, 0us, 1us);
      Play(scene, GetParam().plant, true);
      const auto& findings = scene.summary().findings;
      const auto finding = std::ranges::find(findings, GetParam().id, &Finding::id);
      ASSERT_NE(finding, findings.end());
      const std::string words =
          std::regex_replace(finding->text, std::regex("cuda[A-Z]\\w+"), "") + finding->remedy;
      EXPECT_FALSE(std::regex_search(words, std::regex(foreign, std::regex::icase))) << words;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Each, Findings,
    ::testing::Values(
        Case{"launch_bound", LateLaunches, 39700us, "2,000 times"},
        Case{"data_loading", Loader, 60ms, "enumerate(DataLoader)"},
        Case{"step_gap", GapBetweenSteps, 19 * 2995us, "up to 3.00 ms", "train.py:1 in healthy"},
        Case{"host_work", HostWork, 60ms, "in tokenize"},
        Case{"sync", Synchronizes, 30ms, "600 times", "train.py:2 in planted", 1ms},
        Case{"pageable_copies", Pageable, 40ms, "20 copies"},
        Case{"blocking_copies", BlockingCopy, 40ms, "clEnqueueReadBuffer", "train.py:2 in planted",
             100us},
        Case{"exposed_copies", ExposedCopy, 40ms, "20 copies"},
        Case{"slow_launches", SlowLaunch, 40ms,
             "20 times, for up to 2.00 ms, while the host was inside a slow cudaLaunchKernel"},
        Case{"device_copies", DeviceCopy, 40ms, "20 copies"},
        Case{"allocation", Allocation, 40ms, "cudaMalloc"},
        Case{"scratch", ScratchStall, 40ms, "spill"},
        Case{"use_once_scratch", UseOnce, 400us, "spill allocated use-once scratch 20 times"},
        Case{"small_grid", SmallGrid, 60ms, "reduce"},
        Case{"throttling", Throttle, 49975us, "1500 MHz, from 2000", ""},
        Case{"outlier_steps", SlowStep, 50ms,
             "step 12 took 60.0 ms, because checkpoint ran 50.0 ms longer"},
        Case{"exposed_comm", Communication, 60ms, "ncclAllReduce"}));

TEST(Remedies, NameWhatTheVendorHasForIt) {
  using enum event::Api;
  for (const auto& [api, plant, words] :
       {std::tuple<event::Api, Plant, const char*>(kCuda, SlowLaunch, "CUDA_MODULE_LOADING=EAGER"),
        {kHsa, SlowLaunch, "HIP_ENABLE_DEFERRED_LOADING=0"},
        {kHsa, UseOnce, "HSA_NO_SCRATCH_RECLAIM=1"},
        {kHsa, LateLaunches, "HIP graph"},
        {kOpenCl, LateLaunches, "command buffer"},
        {kCuda, Throttle, "nvidia-smi"}}) {
    Scene scene;
    scene.builder().catalog().devices[0].api = api;
    Play(scene, plant, true);
    const std::string& remedy = scene.summary().findings.at(0).remedy;
    EXPECT_NE(remedy.find(words), std::string::npos) << remedy;
  }
}

// The calls are those that HIP 6.3 makes for a hipMemcpy, or for a copy and then a wait.
TEST(Remedies, AreThoseOfACopyForTheWaitsInsideOne) {
  const Plant copies = [](Scene& scene, Duration at, int /*step*/, bool blocks) -> Duration {
    scene.From({"main.cpp:8:main", "/usr/lib/hip.cpp:1:copy"});
    scene.Copy(Memory::kHost, at - 20us, at, at + 1ms);
    scene.From({blocks ? "main.cpp:8:main" : "main.cpp:9:main", "/usr/lib/hip.cpp:2:wait"});
    scene.Call("hsa_signal_wait", at - 10us, at + 1ms);
    scene.Call("hsa_signal_wait", at + 1010us, at + 3ms);
    return at + 3ms;
  };
  for (const bool blocks : {true, false}) {
    Scene scene;
    Play(scene, copies, blocks);
    const std::string ids = Ids(scene.summary());
    EXPECT_EQ(ids.find("blocking_copies") != std::string::npos, blocks) << ids;
    EXPECT_EQ(ids.find("sync") != std::string::npos, !blocks) << ids;
  }
}

TEST(Remedies, DoNotAskForOtherGridsOfHipsOwnKernels) {
  const Plant fills = [](Scene& scene, Duration at, int /*step*/, bool /*faulty*/) -> Duration {
    scene.Kernel("__amd_rocclr_fillBufferAligned", at - 1ms, at, at + 4ms).shape.grid = {5, 1, 1};
    return at + 4ms;
  };
  Scene scene;
  Play(scene, fills, true);
  EXPECT_EQ(Ids(scene.summary()), "");
}

// ---- Ranks.

// Each step computes for 10 ms, or 14 on a slow rank, and then all reduce for 100 µs.
void PlayRank(Scene& scene, Duration clock, int first_step, const auto& is_slow) {
  for (int step = first_step; step < 12; ++step) {
    const Duration at = clock + (step * 14100us);
    const Duration ready = at + (is_slow(step) ? 14ms : 10ms);
    scene.Kernel("gemm", at, at, ready);
    scene.Kernel("ncclAllReduce", at, ready, at + 14100us);
  }
}

TEST(Ranks, NameTheStragglerWhatItDidAndWhoIsMissingWhateverTheClocks) {
  Scene scene;
  for (const uint32_t rank : {0U, 1U, 2U, 5U}) {
    PlayRank(scene.OnRank(rank, rank < 2 ? "a" : "b", 8), rank < 2 ? 0ms : 5ms, rank == 5 ? 2 : 0,
             [&](int) { return rank == 2; });
  }
  const Ranks& ranks = scene.summary().ranks;
  const Straggler straggler = ranks.straggler.value_or(Straggler());
  ASSERT_NE(straggler.device, nullptr);
  EXPECT_EQ(straggler.device->rank, 2);
  EXPECT_EQ(straggler.cost, 10 * 4ms);
  EXPECT_EQ(std::tuple(ranks.matched, ranks.unmatched), std::tuple(10U, 2U));
  EXPECT_EQ(std::tuple(ranks.shares[0].waiting, ranks.shares[0].transfer), std::tuple(40ms, 1ms));
  EXPECT_EQ(std::tuple(ranks.shares[1].clock_offset, ranks.shares[3].clock_offset),
            std::tuple(0ms, -5ms));
  EXPECT_EQ(FormatRanges(ranks.missing), "3-4, 6-7");
  const auto finding = std::ranges::find(scene.summary().findings, "straggler", &Finding::id);
  EXPECT_NE(finding->text.find("the other ranks, gemm ran "), std::string::npos) << finding->text;
}

TEST(Ranks, HaveNoStragglerWhenTheyTakeTurns) {
  Scene scene;
  for (int rank = 0; rank < 4; ++rank) {
    PlayRank(scene.OnRank(static_cast<uint32_t>(rank)), 0ms, 0,
             [&](int step) { return step % 4 == rank; });
  }
  EXPECT_EQ(scene.summary().ranks.matched, 12);
  EXPECT_FALSE(scene.summary().ranks.straggler);
}

TEST(Ranks, EstimateFromASampleOfALongRun) {
  Scene scene;
  for (const uint32_t rank : {0U, 1U}) {
    scene.OnRank(rank);
    for (auto at = 0us; at < 4s; at += 100us)
      scene.Kernel("nccl", at, at + (rank * 50us), at + 60us);
  }
  EXPECT_NEAR(static_cast<double>(scene.summary().ranks.shares.at(0).waiting / 1ms), 2000, 20);
}

// ---- Diff.

// Steps of these lengths in milliseconds, each with a kernel that takes `share` of it.
struct Timed : Scene {
  explicit Timed(const std::vector<int>& lengths, double share = 1, const char* kernel = "gemm") {
    Duration at{};
    for (const int length : lengths) {
      Kernel(kernel, at, at, at + Scaled(length * 1ms, share));
      Zone("step", at, at + (length * 1ms));
      at += length * 1ms;
    }
  }
};

Diff DiffOf(Timed before, Timed after) {
  return Compare({before.summary(), before.catalog()}, {after.summary(), after.catalog()});
}

TEST(Diff, AClearRiseFailsTheGateAndIsGivenPerStep) {
  const Diff diff = DiffOf(Timed({100, 101, 99, 100}), Timed({110, 111, 109, 110, 110, 110}));
  EXPECT_EQ(diff.verdict, Verdict::kSlower);
  EXPECT_DOUBLE_EQ(diff.p(), 1.0 / 210);
  EXPECT_TRUE(diff.RoseAbove(0.05));
  EXPECT_FALSE(diff.RoseAbove(0.1));
  EXPECT_EQ(diff.GpuTime(diff.kernels.at(0).after) - diff.GpuTime(diff.kernels[0].before), 10ms);
}

TEST(Diff, ARiseWithinTheNoiseIsNoChange) {
  const Diff diff = DiffOf(Timed({100, 80, 120, 90, 115}), Timed({110, 85, 118, 95, 112}));
  EXPECT_DOUBLE_EQ(diff.change, 0.1);
  EXPECT_EQ(diff.verdict, Verdict::kSame);
  EXPECT_FALSE(diff.RoseAbove(0.05));
}

TEST(Diff, LessKernelTimeInTheSameStepIsNoGain) {
  const std::vector<int> lengths{10, 10, 10, 10, 10};
  const Diff diff = DiffOf(Timed(lengths), Timed(lengths, 0.5, "fused"));
  EXPECT_EQ(diff.verdict, Verdict::kSame);
  EXPECT_NE(diff.notes.at(0).find("no gain"), std::string::npos);
  EXPECT_TRUE(diff.kernels.at(0).went() && diff.kernels.at(1).came());
}

TEST(Diff, ComparesStepsThatAreTooFewForATestAndSaysSo) {
  const Diff diff = DiffOf(Timed({10, 10, 10}), Timed({13, 13}));
  EXPECT_TRUE(diff.by_steps && !diff.tested);
  EXPECT_TRUE(diff.RoseAbove(0.29));
  EXPECT_NE(diff.notes.at(0).find("too few to tell a change"), std::string::npos);
  EXPECT_THROW(DiffOf(Timed({10}), Timed({})), Error);
}

TEST(Diff, SaysWhenOnlyTheMeanRose) {
  const Diff diff = DiffOf(Timed({10, 10, 10, 10, 10, 10}), Timed({10, 10, 10, 40, 10, 10}));
  EXPECT_EQ(diff.verdict, Verdict::kSame);
  EXPECT_NE(diff.notes.at(0).find("the mean step rose from 10.0 ms to 15.0 ms"), std::string::npos);
}

// Unmarked steps, whose kernels are named by the letters.
Diff DiffOfLoops(const std::array<std::tuple<std::string, int, Duration, uint32_t>, 2>& loops) {
  std::array<Scene, 2> scenes;
  for (size_t side = 0; side < 2; ++side) {
    const auto& [letters, steps, length, blocks] = loops.at(side);
    Duration at{};
    for (int step = 0; step < steps; ++step) {
      for (const char letter : letters) {
        scenes.at(side).Kernel({letter}, at, at, at + length).shape.grid = {blocks, 1, 1};
        at += length;
      }
    }
  }
  return Compare({scenes[0].summary(), scenes[0].catalog()},
                 {scenes[1].summary(), scenes[1].catalog()});
}

TEST(Diff, ComparesGuessedStepsOnlyIfTheyAreAsManyOrHoldTheSameWork) {
  EXPECT_TRUE(DiffOfLoops({{{"abc", 40, 1ms, 500}, {"abc", 10, 2ms, 500}}}).by_steps);
  EXPECT_TRUE(DiffOfLoops({{{"abc", 40, 1ms, 500}, {"xy", 41, 1ms, 500}}}).by_steps);
  for (const Diff& diff : {DiffOfLoops({{{"a", 40, 1ms, 500}, {"a", 10, 2ms, 500}}}),
                           DiffOfLoops({{{"abc", 40, 1ms, 500}, {"abc", 10, 2ms, 2000}}}),
                           DiffOfLoops({{{"abc", 40, 1ms, 500}, {"xyz", 10, 2ms, 500}}})}) {
    EXPECT_EQ(std::tuple(diff.by_steps, diff.verdict), std::tuple(false, Verdict::kFaster));
    EXPECT_NE(diff.notes.at(0).find("not known to hold the same work"), std::string::npos);
  }
}

// The values are those of scipy.stats.mannwhitneyu with alternative="greater".
TEST(RankTest, AgreesWithSciPy) {
  const auto series = [](int count, int first, int modulus) {
    std::vector<Duration> values(static_cast<size_t>(count));
    for (int index = 0; Duration& value : values) value = Duration(first + (index++ * 2 % modulus));
    return values;
  };
  EXPECT_NEAR(RankTest(series(8, 0, 99), series(9, 5, 99)), 0.0232003291, 1e-9);
  EXPECT_NEAR(RankTest(series(50, 0, 11), series(40, 1, 11)), 0.1054506924, 1e-9);
  EXPECT_EQ(RankTest(series(50, 0, 1), series(50, 0, 1)), 1);
}

}  // namespace
}  // namespace gpurec::analysis
