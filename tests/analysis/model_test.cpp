// The model against a simulated GPU, whose true answers come from running a changed program on it.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>

#include "analysis/predict/predict.h"
#include "analysis/scene.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using testing::Scene;

// One line of a step. The host thinks, launches a kernel, and may then wait for the device.
struct Statement {
  Duration think{};
  Duration kernel{};
  uint32_t stream = 1;
  bool joins = false;  // Its stream first waits for the other, through an event.
  bool waits = false;
  bool scaled = false;
};

using Program = std::vector<Statement>;

constexpr int kStepsSimulated = 40;
constexpr int kStepsToSettle = 8;

std::ostream& operator<<(std::ostream& out, const Statement& each) {
  return out << each.think / 1us << " " << each.kernel / 1us << " " << each.stream << each.joins
             << each.waits << each.scaled;
}

// Returns the mean step. A launch takes 5 µs to arrive, and blocks while the queue is full.
Duration Simulate(const Program& program, Scene& scene, int steps = kStepsSimulated) {
  constexpr size_t kQueueLength = 1024;
  Duration host{};
  std::array<Duration, 3> ends{};
  std::deque<Duration> queue;
  for (int step = 0; step < steps; ++step) {
    scene.Step(host);
    for (int line = 1; const Statement& each : program) {
      scene.From({"loop.py:" + std::to_string(line++) + ":main"}).OnStream(each.stream);
      host += each.think;
      Duration ready = ends.at(each.stream);
      if (each.joins) {
        for (const auto& [name, stream] :
             {std::pair("cuEventRecord", 3 - each.stream), {"cuStreamWaitEvent", each.stream}}) {
          model::Call& call = scene.Call(name, host, host + 1us);
          call.stream = event::StreamId{stream};
          call.event = 7;
          host += 1us;
        }
        ready = std::max(ready, ends.at(3 - each.stream));
      }
      const Duration called = host;
      if (queue.size() == kQueueLength) {
        host = std::max(host, queue.front());
        queue.pop_front();
      }
      const Duration start = std::max(host + 5us, ready + 1us);
      host += 4us;
      queue.push_back(ends.at(each.stream) = start + each.kernel);
      scene.Launch("cuLaunchKernel", called, host, each.scaled ? "scaled" : "plain", start,
                   queue.back());
      if (each.waits) {
        const Duration returned = std::max(host, std::ranges::max(ends)) + 3us;
        scene.Call("cuCtxSynchronize", std::exchange(host, returned), returned);
      }
    }
  }
  scene.Step(host);
  return std::max(host, std::ranges::max(ends)) / steps;
}

Duration TrueStep(const Program& program, int steps = kStepsSimulated) {
  Scene unread({.brief = true});
  return Simulate(program, unread, steps);
}

rc::Gen<Program> Programs(bool two_streams) {
  const auto micros = [](int least, int most) {
    return rc::gen::map(rc::gen::resize(100, rc::gen::inRange(least, most)),
                        [](int count) { return Duration(count * 1us); });
  };
  const auto one_in = [](int count) {
    return rc::gen::map(rc::gen::resize(100, rc::gen::inRange(0, count)),
                        [](int draw) { return draw == 0; });
  };
  const auto statement = rc::gen::build<Statement>(
      rc::gen::set(&Statement::think, micros(5, 150)),
      rc::gen::set(&Statement::kernel, micros(2, 400)),
      rc::gen::set(&Statement::stream, rc::gen::element(1U, two_streams ? 2U : 1U)),
      rc::gen::set(&Statement::joins, one_in(3)), rc::gen::set(&Statement::waits, one_in(8)),
      rc::gen::set(&Statement::scaled, one_in(2)));
  return rc::gen::mapcat(rc::gen::inRange<size_t>(3, 24), [=](size_t length) {
    return rc::gen::container<Program>(length, statement);
  });
}

bool IsWithin(Duration value, Duration truth, Duration margin) {
  RC_LOG() << value.count() << " against " << truth.count() << "\n";
  return std::chrono::abs(value - truth) <= margin;
}

RC_GTEST_PROP(Model, ThePartsOfIdleTimeFillEachGapAndTheCriticalPathFillsTheSteps, ()) {
  std::vector<model::IdlePart> parts;
  Scene scene({.on_idle = [&](const model::IdlePart& part) { parts.push_back(part); }});
  const bool two_streams = *rc::gen::arbitrary<bool>();
  Simulate(*Programs(two_streams), scene);
  const DeviceSummary& device = scene.summary().devices.at(0);
  Duration idle{};
  for (Time at = device.start; const model::IdlePart& part : parts) {
    RC_ASSERT(at <= part.start && part.start < part.end && !part.cause.empty());
    idle += part.end - part.start;
    at = part.end;
  }
  RC_ASSERT(idle == device.span - device.times.busy);
  RC_ASSERT(idle == device.idle.total());
  for (const Grouping by : {Grouping::kLine, Grouping::kFunction, Grouping::kZone}) {
    Duration by_place{};
    for (const Share& row : BreakDown(scene.summary(), {by, Weight::kIdle})) by_place += row.total;
    RC_ASSERT(by_place == idle);
  }
  const Duration steady = device.steps.steady_time;
  // A second stream's kernel may run across the first limit and the last.
  RC_ASSERT(IsWithin(device.steady.Critical().total(), steady, two_streams ? 800us : 0us));
  RC_ASSERT(IsWithin(device.steady.replayed.drift, {}, steady / 50));
}

// No GPU does this, but a file may say so: things of no length, at one instant, or before their
// cause.
RC_GTEST_PROP(Model, IdleTimeAddsUpWhateverTheTimes, ()) {
  const auto below = [](int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); };
  const Duration unit = *rc::gen::element<Duration>(1us, 10us, 1ms);
  Scene scene;
  scene.Kernel("first", 0us, 0us, 0us);
  for (int count = below(60); count > 0; --count) {
    const Duration called = below(12) * unit;
    const Duration returned = called + (below(3) * unit);
    const Duration start = below(12) * unit;
    const Duration end = start + (below(3) * unit);
    scene.OnStream(static_cast<uint32_t>(1 + below(3)));
    const int what = below(5);
    if (what == 0) scene.Launch("cuLaunchKernel", called, returned, "a", start, end);
    if (what == 1) scene.Kernel("b", start, start, end).call = 0;
    if (what == 2) scene.Copy(model::Memory::kPageable, called, start, end);
    if (what == 3) scene.Call("cuCtxSynchronize", called, returned);
    if (what == 4) scene.Step(called);
  }
  const DeviceSummary& device = scene.summary().devices.at(0);
  RC_ASSERT(device.idle.total() == device.span - device.times.busy);
}

// Its time on the critical path, by step.
Duration CriticalAt(Scene& scene, size_t line) {
  for (const Share& row : BreakDown(scene.summary(), {Grouping::kLine, Weight::kCritical})) {
    if (row.site.line == line)
      return row.on_host / static_cast<int64_t>(scene.summary().steps.steady_count);
  }
  return {};
}

RC_GTEST_PROP(Model, ADelayOnTheCriticalPathIsFoundAtItsPlace, ()) {
  constexpr Duration kDelay = 30ms;  // Longer than any queue that these programs build up.
  Program program = *Programs(true);
  const Duration healthy = TrueStep(program);
  const size_t place = *rc::gen::inRange<size_t>(1, program.size());
  const Duration think = std::exchange(program[place].think, kDelay);
  Scene scene;
  const Duration slow = Simulate(program, scene);
  const Finding& first = scene.summary().findings.at(0);
  RC_ASSERT(first.id == "host_work");
  RC_ASSERT(first.origin == "loop.py:" + std::to_string(place + 1) + " in main");
  RC_ASSERT(IsWithin(first.saving.value_or(Duration()), slow - healthy, think + (slow / 50)));
  RC_ASSERT(CriticalAt(scene, place + 1) >= slow - healthy - (slow / 50));
}

RC_GTEST_PROP(Model, ADelayOffTheCriticalPathIsNotFound, ()) {
  Program program = *Programs(false);
  // The host thinks for 5 ms while a kernel of 20 runs, and only then waits for it.
  const size_t place = *rc::gen::inRange<size_t>(1, program.size());
  program[place - 1].kernel = 20ms;
  program[place - 1].waits = false;
  const Duration healthy = TrueStep(program);
  program[place].think += 5ms;
  Scene scene;
  RC_ASSERT(Simulate(program, scene) == healthy);
  RC_ASSERT(std::ranges::count(scene.summary().findings, "host_work", &Finding::id) == 0);
  RC_ASSERT(CriticalAt(scene, place + 1) < 20us);
}

Duration Predicted(const Program& program, const Question& question, int steps = kStepsSimulated) {
  Scene scene({.asked = question.ToWhatIf()});
  Simulate(program, scene, steps);
  return Predict(scene.summary(), question).devices.at(0).predicted.value_or(Duration());
}

RC_GTEST_PROP(Model, PredictsKernelsOfAnotherSpeed, ()) {
  Program program = *Programs(true);
  program[0].scaled = true;
  // So that neither stream runs free of the other.
  program.back().waits = true;
  const double factor = *rc::gen::element(0.1, 0.5, 2.0);
  const Duration predicted = Predicted(program, {.scales = {{"scaled", factor}}});
  for (Statement& each : program) each.kernel = Scaled(each.kernel, each.scaled ? factor : 1);
  const Duration truth = TrueStep(program);
  RC_ASSERT(IsWithin(predicted, truth, (truth / 50) + 10us));
}

RC_GTEST_PROP(Model, PredictsALoopWithoutItsWaits, ()) {
  Program program = *Programs(false);
  const Duration predicted = Predicted(program, {.fixes = {"sync"}});
  for (Statement& each : program) each.waits = false;
  const Duration truth = TrueStep(program);
  RC_ASSERT(IsWithin(predicted, truth, truth / kStepsToSettle));
}

TEST(Model, ALaunchThatWaitsForRoomInTheQueueIsNotTheHostsWork) {
  const Program program(300, {.think = 10us, .kernel = 200us, .scaled = true});
  const Duration predicted = Predicted(program, {.scales = {{"scaled", 0.25}}}, 20);
  EXPECT_NEAR(static_cast<double>(predicted / 1us), 300 * 51, 150);
}

TEST(Model, AWaitIsFoundWhicheverWayTheClocksDiffer) {
  for (const Duration late : {3us, 0us, -8us}) {
    Scene scene;
    for (auto at = 0ms; at < 200ms; at += 10ms) {
      scene.Step(at);
      scene.From({"train.py:1:main"})
          .Launch("cuLaunchKernel", at + 1995us, at + 1999us, "gemm", at + 2ms, at + 10ms);
      scene.From({"train.py:2:main"}).Call("cuCtxSynchronize", at + 2ms, at + 10ms + late);
    }
    scene.Step(200ms);
    const Finding& first = scene.summary().findings.at(0);
    EXPECT_EQ(std::tuple(first.id, first.origin), std::tuple("sync", "train.py:2 in main"));
    EXPECT_LE(std::chrono::abs(first.saving.value_or(Duration()) - 2ms), 200us);
    EXPECT_LT(first.start, first.end);
  }
}

TEST(Model, ACopyThatBlocksBehindAKernelIsNotTheHostsWork) {
  const Question question{.scales = {{"slow", 0.5}}};
  Scene scene({.asked = question.ToWhatIf()});
  for (auto at = 0us; at < 20 * 1040us; at += 1040us) {
    scene.Step(at);
    scene.Launch("cuLaunchKernel", at, at + 4us, "slow", at + 5us, at + 1005us);
    model::GpuOp& copy =
        scene.Launch("cuMemcpyDtoH", at + 10us, at + 1020us, "copy", at + 1011us, at + 1013us);
    copy.kind = model::OpKind::kCopy;
    copy.destination = model::Memory::kPageable;
  }
  scene.Step(20 * 1040us);
  const DevicePrediction answer = Predict(scene.summary(), question).devices.at(0);
  EXPECT_EQ(std::tuple(answer.replayed, answer.predicted), std::tuple(1040us, 540us));
  EXPECT_EQ(answer.device->steady.Critical().work, 20 * 1002us);
}

TEST(Model, TheRecordersTimeInAReplayIsNeitherBlamedNorWonBack) {
  Scene scene;
  scene.builder().catalog().devices[0].api = event::Api::kCuda;
  for (auto at = 0us; at < 100 * 720us; at += 720us) {
    const model::Id call =
        scene.From({"serve.py:20:main"}).Call("cuGraphLaunch", at, at + 205us).id;
    for (auto start = at + 205us; start < at + 705us; start += 5us) {
      model::GpuOp& node = scene.From({"serve.py:10:main"}).Kernel("node", at, start, start + 5us);
      node.call = call;
      node.graph = 1;
      node.origin.captured = true;
    }
    scene.From({"serve.py:21:main"}).Call("cuStreamSynchronize", at + 210us, at + 710us);
  }
  EXPECT_EQ(scene.summary().devices.at(0).idle.recorder, 99 * 200us);
  EXPECT_TRUE(scene.summary().findings.empty());
  for (const Share& row : BreakDown(scene.summary(), {Grouping::kLine, Weight::kIdle})) {
    EXPECT_NE(row.site.line, 10);
  }
}

TEST(Model, ALongGapFindsItsZoneAmongAnyNumberOfShortOnes) {
  Scene scene;
  scene.Kernel("a", 0s, 0s, 1ms);
  scene.Zone("compile", 1ms, 10s);
  for (auto at = 1ms; at < 30s; at += 1ms) scene.Zone("operator", at, at + 200us);
  scene.Kernel("b", 10s, 10s, 30s);
  EXPECT_NE(scene.summary().findings.at(0).text.find("in compile"), std::string::npos);
  EXPECT_TRUE(scene.summary().notes.empty());
}

TEST(Model, WorkOfNoLengthDoesNotWaitForItself) {
  Scene scene;
  for (auto at = 1ms; at <= 3ms; at += 1ms) scene.Kernel("a", at, at, at).call = 0;
  EXPECT_EQ(scene.summary().devices.at(0).whole.Critical().total(), 2ms);
}

TEST(Model, AThreadThatNeverLaunchesHoldsNothingUp) {
  Scene scene;
  scene.Launch("cuLaunchKernel", 0us, 4us, "a", 5us, 100us);
  scene.Call("cuMemHostAlloc", 200us, 900us).thread = 2;
  scene.Launch("cuLaunchKernel", 1000us, 1004us, "b", 1005us, 1100us);
  EXPECT_EQ(scene.summary().devices.at(0).whole.Sum(Charge::kAllocating).count, 0);
}

TEST(Wording, NameTheLibrarysFrameAndFitTheirRemedyToTheFramework) {
  for (const auto& [library, advice] :
       {std::pair("torch", "torch.compile"), {"jax", "jax.jit"}, {"cupy", "as a graph, fuse"}}) {
    Scene scene;
    scene.From({"run.py:3:main", "/env/site-packages/" + std::string(library) + "/ops.py:7:add"});
    for (auto at = 0us; at < 10ms; at += 50us) scene.Kernel("add", at, at + 5us, at + 7us);
    const Finding& finding = scene.summary().findings.at(0);
    EXPECT_EQ(finding.origin, "run.py:3 in main > " + std::string(library) + "/ops.py:7 in add");
    EXPECT_NE(finding.remedy.find(advice), std::string::npos) << finding.remedy;
  }
}

}  // namespace
}  // namespace gpurec::analysis
