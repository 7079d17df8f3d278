#include <atomic>
#include <thread>

#include "record/sdk/session_fixture.h"

namespace gpurec::testing {
namespace {

// Writes down what it is told. It outlives its removal, as the ends that it is owed need.
struct Listener {
  static void Say(void* self, const std::string& word) {
    static_cast<Listener*>(self)->log += word;
  }

  static void Begin(void* self, const gpurec_site* site, gpurec_observed_scope* scope) {
    Say(self, std::string(site->name) + "(");
    scope->words[0] = std::bit_cast<uint64_t>(self);
  }

  static void End(gpurec_observed_scope* scope) { Say(std::bit_cast<void*>(scope->words[0]), ")"); }

  explicit Listener(size_t size = sizeof(gpurec_observer)) {
    const gpurec_observer observer{
        .size = size,
        .self = this,
        .alloc = [](void* self, const char* pool, const void* /*pointer*/,
                    uint64_t /*bytes*/) { Say(self, std::string("+") + pool); },
        .range_begin = Begin,
        .range_end = End,
        .host_begin = Begin,
        .host_end = End,
        .mark = [](void* self, const gpurec_site* /*site*/) { Say(self, "!"); },
        .step = [](void* self, const gpurec_site* /*site*/) { Say(self, "|"); },
        .counter = [](void* self, const gpurec_site* /*site*/,
                      double value) { Say(self, std::to_string(static_cast<int>(value))); }};
    EXPECT_EQ(gpurec_observe(&observer), GPUREC_OK);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { gpurec_observe(nullptr); }

  std::string log;
};

gpurec_zone BeginNamed(const char* name, gpurec_zone (*begin)(gpurec_site*) = gpurec_zone_begin) {
  gpurec_site site = GPUREC_SITE(name, nullptr, nullptr, 0);
  return begin(&site);
}

void DoOneOfEach() {
  GPUREC_STEP("step");
  GPUREC_ZONE("zone");
  GPUREC_MARK("mark");
  GPUREC_COUNTER("counter", 7);
  gpurec_range_end(BeginNamed("range", gpurec_range_begin));
  gpurec_alloc(gpurec_pool_open("heap", GPUREC_LEVEL_BACKING), nullptr, 1);
}

TEST(Observer, IsToldWithNoSession) {
  const Listener listener;
  DoOneOfEach();
  EXPECT_EQ(listener.log, "|zone(!7range()+heap)");
}

TEST(Observer, OfTheFirstReleaseIsToldOnlyWhatItHasRoomFor) {
  const Listener listener(offsetof(gpurec_observer, range_begin));
  DoOneOfEach();
  EXPECT_EQ(listener.log, "+heap");
}

using ObserverInSession = InSession;

TEST_F(ObserverInSession, SeesEveryZoneOfABusyThreadAndLeavesTheTraceAsItIs) {
  constexpr int kZones = 3000;  // Enough for the thread to get a block of its own.
  const auto work = [] {
    for (int zone = 0; zone < kZones; ++zone) {
      GPUREC_ZONE("z");
    }
  };
  work();
  const Listener listener;
  work();
  const gpurec_zone zone = BeginNamed("served");
  EXPECT_EQ(gpurec_zone_request(zone, "request"), GPUREC_OK);
  EXPECT_EQ(gpurec_zone_end(zone), GPUREC_OK);
  EXPECT_EQ(std::ranges::count(listener.log, '('), kZones + 1);
  EXPECT_EQ(std::ranges::count(listener.log, ')'), kZones + 1);
  EXPECT_EQ(std::ranges::count(Outline(Stop()), "z done"), 2 * kZones);
}

TEST_F(ObserverInSession, GetsTheEndsOfWhatItSawBeginAndNoOthers) {
  const gpurec_zone before = BeginNamed("before");
  const gpurec_zone early_range = BeginNamed("early", gpurec_range_begin);
  const Listener first;
  const gpurec_zone outer = BeginNamed("outer");
  const gpurec_zone range = BeginNamed("range", gpurec_range_begin);
  const Listener second;
  BeginNamed("forgotten");
  gpurec_observe(nullptr);
  gpurec_zone_end(BeginNamed("after"));
  gpurec_range_end(early_range);
  EXPECT_EQ(first.log + second.log, "outer(range(forgotten(");

  gpurec_range_end(range);
  EXPECT_EQ(gpurec_zone_end(before), GPUREC_ERROR_UNBALANCED);
  EXPECT_EQ(gpurec_zone_end(outer), GPUREC_ERROR_UNBALANCED);
  EXPECT_EQ(first.log + second.log, "outer(range())forgotten()");
}

TEST(Observer, ComesAndGoesWhileOtherThreadsAreInZones) {
  static constinit std::atomic<int> open = 0;
  using Calls = std::atomic<int>;
  gpurec_observer observer{.size = sizeof(observer)};
  observer.host_begin = [](void* self, const gpurec_site* /*site*/,
                           gpurec_observed_scope* /*scope*/) {
    ++open;
    std::this_thread::yield();
    ++*static_cast<Calls*>(self);
  };
  observer.host_end = [](gpurec_observed_scope* /*scope*/) { --open; };
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          GPUREC_ZONE("outer");
          std::this_thread::sleep_for(std::chrono::microseconds(20));
          GPUREC_ZONE("inner");
        }
      });
    }
    for (int round = 0; round < 50; ++round) {
      Calls calls = 0;
      observer.self = &calls;
      gpurec_observe(&observer);
      while (calls < 3) std::this_thread::sleep_for(std::chrono::microseconds(20));
      gpurec_observe(nullptr);
      const int at_removal = calls;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      EXPECT_EQ(calls, at_removal);
    }
  }
  EXPECT_EQ(open, 0);
}

}  // namespace
}  // namespace gpurec::testing
