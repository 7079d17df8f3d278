#include "record/sdk/streams/event_clock.h"

#include <gtest/gtest.h>

#include "record/sdk/fake_device.h"

namespace gpurec::sdk {
namespace {

using namespace std::chrono_literals;

Time simulated_now;  // NOLINT(bugprone-throwing-static-initialization)

// Each look at the clock takes a while, as the calls between them do.
Time LookAtClock() { return simulated_now += 300ns; }

struct Pace {
  int drift_ppm;
  Duration between_collections;
  Duration collected_after;
};

std::ostream& operator<<(std::ostream& out, const Pace& pace) {
  return out << pace.drift_ppm << " ppm, collected after " << pace.collected_after / 1ms << " ms";
}

class AfterAWeek : public ::testing::TestWithParam<Pace> {};

TEST_P(AfterAWeek, DurationsAreWithinAMicrosecondAndTimesWithinFive) {
  const Pace pace = GetParam();
  simulated_now = Time(1s);
  testing::FakeDevice device;
  device.clock = [&] {
    return simulated_now.time_since_epoch() +
           Duration(ToNs(simulated_now) / 1000 * pace.drift_ppm / 1000);
  };
  const gpurec_device api = device.Interface();
  EventClock clock(api, LookAtClock);
  testing::FakeDevice::Event begin;
  testing::FakeDevice::Event end;

  for (int anchor = 0; anchor < 3; ++anchor) clock.Calibrate(true);
  while (simulated_now < Time(7 * 24h)) {
    simulated_now += pace.between_collections;
    const Time start = simulated_now;
    begin.time = device.clock();
    simulated_now += 3ms;
    end.time = device.clock();
    simulated_now += pace.collected_after;

    ASSERT_EQ(clock.Prepare(GPUREC_POLL), GPUREC_OK);
    EventClock::Cursor cursor = clock.Start();
    const Time read_start = clock.Read(cursor, &begin).value_or(Time());
    const Time read_end = clock.Read(cursor, &end).value_or(Time());
    ASSERT_LE(std::chrono::abs(read_end - read_start - 3ms), 1us);
    if (pace.collected_after < 10s) {
      ASSERT_LE(std::chrono::abs(read_start - start), 5us);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Drifting, AfterAWeek,
                         ::testing::Values(Pace{50, 10s, 1ms}, Pace{-50, 10s, 2s},
                                           Pace{50, 3h, 500ms}, Pace{-50, 1s, 5h}));

}  // namespace
}  // namespace gpurec::sdk
