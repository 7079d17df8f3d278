#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace gpurec {

class Clock;

using Duration = std::chrono::nanoseconds;

// An instant on the one clock of a trace.
using Time = std::chrono::time_point<Clock, Duration>;

constexpr Time TimeFromNs(int64_t ns) { return Time(Duration(ns)); }
constexpr int64_t ToNs(Time time) { return time.time_since_epoch().count(); }

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

// Adds to a total of values that are not negative. A damaged file must not make one wrap.
template <class T>
constexpr void Accumulate(T& total, T value) {
  if (__builtin_add_overflow(total, value, &total)) total = std::numeric_limits<T>::max();
}

constexpr void Accumulate(Duration& total, Duration value) {
  int64_t ns = total.count();
  Accumulate(ns, value.count());
  total = Duration(ns);
}

constexpr double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace gpurec
