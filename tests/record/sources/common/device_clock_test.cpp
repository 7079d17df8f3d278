#include "record/sources/common/device_clock.h"

#include <gtest/gtest.h>

#include <random>

namespace gpurec::sources {
namespace {

using namespace std::chrono_literals;

class DeviceClockAtDrift : public ::testing::TestWithParam<int> {};

TEST_P(DeviceClockAtDrift, StaysWithinItsStatedErrorForADay) {
  const auto device = [](Time time) {
    return DeviceNs{static_cast<uint64_t>(777'000'000'000 + ToNs(time) +
                                          (ToNs(time) / 1000 * GetParam() / 1000))};
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same day each time.
  const auto jitter = [&] { return Duration(random() % 3000); };
  DeviceClock clock;
  for (Time now(1s); now < Time(24h); now += 500ms) {
    const Time earliest = now - jitter();
    clock.Observe(device(now), earliest, now + jitter());
    ASSERT_GE(clock.ToHost(device(now)), earliest);

    const Time later = now + 10ms;
    const Duration error = std::chrono::abs(clock.ToHost(device(later)) - later);
    ASSERT_LE(error, clock.Error(device(later)));
    ASSERT_LE(clock.Error(device(later)), 9us);
  }
}

INSTANTIATE_TEST_SUITE_P(Ppm, DeviceClockAtDrift, ::testing::Values(-100, 0, 50));

TEST(DeviceClock, IsNotLoosenedByASlowCall) {
  DeviceClock clock;
  clock.Observe(DeviceNs{5000}, Time(100us), Time(101us));
  clock.Observe(DeviceNs{505'000}, Time(110us), Time(900us));
  EXPECT_EQ(clock.ToHost(DeviceNs{505'000}), Time(600us));
  EXPECT_LT(clock.Error(DeviceNs{505'000}), 2us);
}

TEST(DeviceClock, StartsAfreshWhenTheDevicesClockSteps) {
  DeviceClock clock;
  clock.Observe(DeviceNs{9'000'000'000}, Time(1s), Time(1s + 1us));
  clock.Observe(DeviceNs{10}, Time(2s), Time(2s + 1us));
  EXPECT_EQ(clock.ToHost(DeviceNs{20}), Time(2s + 10ns));
}

}  // namespace
}  // namespace gpurec::sources
