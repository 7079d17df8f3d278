#include "record/sources/cuda/cupti/timing.h"

#include <array>
#include <thread>

#include "record/recorder/guest.h"

namespace gpurec::cuda {
namespace {

constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr auto kMigrations = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;

constexpr auto kPatience = std::chrono::milliseconds(5);

template <class Condition>
bool Await(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (; !holds(); std::this_thread::yield()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

bool IsSwitching(Timing::State state) { return !Timing::IsOn(state) && !Timing::IsOff(state); }

}  // namespace

// With the device's own buffers in host memory, finished kernels keep their times after a fault.
void Timing::SetAttributes(bool ours) const noexcept {
  for (const auto attribute : {CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                               CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED}) {
    auto value = uint8_t{ours};
    size_t size = sizeof(value);
    cupti_.set_attribute(attribute, &size, &value);
  }
}

void Timing::Start(bool on) {
  SetAttributes(true);
  word_ -= LaunchesOf(word_);  // Those that were under way when we left.
  allowed_ = !forbidden_;
  // Once they have been on, every launch is a little slower for good.
  if (!on || forbidden_) return;
  for (const auto kind : kKinds)
    cupti_.Check(cupti_.enable_activity(kind), "switch on kernel timing");
  word_ += 2 * kNextState;
}

void Timing::Stop() noexcept {
  allowed_ = false;
  for (uint64_t word = word_; !IsOff(StateOf(word)); word = word_) {
    if (IsOn(StateOf(word)) && word_.compare_exchange_weak(word, word + kNextState)) {
      Switch(false, 0);
    } else {
      std::this_thread::yield();
    }
  }
  if (migrations_.exchange(false)) cupti_.disable_activity(kMigrations);
  SetAttributes(false);  // The next tool does not zero its buffers.
}

void Timing::FollowMigrations() {
  if (migrations_.load(std::memory_order_relaxed) || migrations_.exchange(true)) return;
  const recorder::SignalBlock for_cuptis_threads;
  const auto count = [](CUpti_ActivityUnifiedMemoryCounterKind kind) {
    return CUpti_ActivityUnifiedMemoryCounterConfig{
        .scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
        .kind = kind,
        .enable = 1};
  };
  std::array counters{count(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD),
                      count(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH),
                      count(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD)};
  const auto configure = reinterpret_cast<decltype(&cuptiActivityConfigureUnifiedMemoryCounter)>(
      Symbol(cupti_.library, "cuptiActivityConfigureUnifiedMemoryCounter"));
  cupti_.Check(configure(counters.data(), counters.size()), "count them");
  cupti_.Check(cupti_.enable_activity(kMigrations), "record them");
}

Timing::State Timing::Settle(bool on) noexcept {
  while (true) {
    uint64_t word = word_;
    const State now = StateOf(word);
    if (IsSwitching(now)) {
      if (!AwaitSwitch()) return now;
    } else if (on ? IsOn(now) || !allowed_ : IsOff(now) || LaunchesOf(word) > 1) {
      return now;
    } else if (word_.compare_exchange_weak(word, word + kNextState)) {
      return Switch(on, 1);
    }
  }
}

// Meanwhile this launch does not count as under way.
bool Timing::AwaitSwitch() noexcept {
  --word_;
  const bool over = Await([this] { return !IsSwitching(StateOf(word_)); });
  ++word_;
  return over;
}

Timing::State Timing::Switch(bool on, uint64_t own_launches) noexcept {
  Await([&] { return LaunchesOf(word_) <= own_launches; });
  const recorder::SignalBlock for_cuptis_threads;
  // If this fails, the launches that get no result are counted as lost.
  for (const auto kind : kKinds) on ? cupti_.enable_activity(kind) : cupti_.disable_activity(kind);
  return StateOf(word_ += kNextState);
}

}  // namespace gpurec::cuda
