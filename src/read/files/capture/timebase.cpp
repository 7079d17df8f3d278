#include "read/files/capture/timebase.h"

#include <algorithm>

namespace gpurec::imports {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kRoundStep = 1'000'000 * kSecond;  // Eleven days.

// A file whose clock has run this long before its first event did not start at zero.
constexpr int64_t kLateStart = 60 * kSecond;
constexpr int64_t kLongPause = kSecond / 10;

}  // namespace

void Spread::Add(Stamp start) {
  if (start == kNever) return;
  Bucket& bucket = start == 0 ? zeros_ : buckets_[(start / kRoundStep) - (start < 0 ? 1 : 0)];
  bucket.earliest = std::min(bucket.earliest, start);
  bucket.latest = std::max(bucket.latest, start);
  ++bucket.count;
}

Timebase::Timebase(const Spread& spread, std::optional<int64_t> unix_ns_at_zero)
    : unix_ns_at_zero_(unix_ns_at_zero) {
  const auto& buckets = spread.buckets_;
  if (buckets.empty()) return;
  auto first =
      std::ranges::max_element(buckets, {}, [](const auto& entry) { return entry.second.count; });
  const int64_t usual = first->first;
  const Stamp latest = first->second.latest;
  if (buckets.contains(usual - 1)) --first;
  earliest_ = std::clamp(first->second.earliest, -14 * kRange, 14 * kRange);
  if (earliest_ > kLongPause && earliest_ > latest - earliest_) late_start_ = earliest_;

  if (earliest_ <= kLateStart && spread.zeros_.count > 0) earliest_ = std::min<Stamp>(earliest_, 0);
  if (earliest_ > kRange) {
    zero_ = ((earliest_ / kRoundStep) - 1) * kRoundStep;
    if (!unix_ns_at_zero_) unix_ns_at_zero_ = 0;
  } else if (earliest_ < 0) {
    zero_ = ((earliest_ / kSecond) - 1) * kSecond;
  }
}

bool Timebase::IsFalseZero(const Record& record) const {
  return record.start == 0 && late_start_ != 0 &&
         (record.end > late_start_ || record.end < late_start_ / 2);
}

std::optional<uint64_t> Timebase::UnixNs(Stamp stamp) const {
  uint64_t unix_ns = 0;
  if (!unix_ns_at_zero_ || __builtin_add_overflow(*unix_ns_at_zero_, stamp, &unix_ns)) {
    return std::nullopt;
  }
  return unix_ns;
}

}  // namespace gpurec::imports
