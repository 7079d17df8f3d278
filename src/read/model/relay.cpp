#include "read/model/relay.h"

#include <functional>
#include <utility>

namespace gpurec::model {
namespace {

// In rows. There is room for the bursts in which a timeline is folded.
constexpr size_t kMostWaiting = size_t{1} << 16;
constexpr size_t kWorthWaking = kMostWaiting / 8;
constexpr size_t kWeightOfEmptyLoad = 8;

size_t WeightOf(const Load& load) {
  return std::apply([](const auto&... each) { return (kWeightOfEmptyLoad + ... + each.size()); },
                    load.tables);
}

}  // namespace

void Load::Deliver(Consumer& consumer) const {
  const auto deliver = [&]<class Row>(const Table<Row>& rows) {
    if (!rows.empty()) consumer.OnRows(Batch(std::in_place_type<Rows<Row>>, rows));
  };
  std::apply([&](const auto&... each) { (deliver(each), ...); }, tables);
  if (settled) consumer.OnSettled(*settled);
}

void Load::Clear() {
  std::apply([](auto&... each) { (each.clear(), ...); }, tables);
  settled.reset();
}

Relay::Relay(Consumer& consumer)
    : consumer_(consumer), thread_(std::bind_front(&Relay::Deliver, this)) {}

// Waking a thread is dear, so neither is woken for less than a share of the room.
void Relay::Send(Load load) {
  std::unique_lock lock(mutex_);
  if (failure_ || waiting_ >= kMostWaiting) AwaitUntilAtMost(kMostWaiting - kWorthWaking, lock);
  waiting_ += WeightOf(loads_.emplace_back(std::move(load)));
  if (waiting_ >= kWorthWaking) sent_.notify_one();
}

void Relay::Await() {
  std::unique_lock lock(mutex_);
  sent_.notify_one();
  AwaitUntilAtMost(0, lock);
}

void Relay::AwaitUntilAtMost(size_t weight, std::unique_lock<std::mutex>& lock) {
  awaited_ = weight;
  delivered_.wait(lock, [&] { return failure_ || waiting_ <= weight; });
  if (failure_) std::rethrow_exception(failure_);
}

void Relay::Deliver(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!failure_ && sent_.wait(lock, stop, [this] { return !loads_.empty(); }) &&
         !stop.stop_requested()) {
    const Load& load = loads_.front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      load.Deliver(consumer_);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = std::move(failure);
    waiting_ -= WeightOf(load);
    loads_.pop_front();
    if (failure_ || waiting_ <= awaited_) delivered_.notify_one();
  }
}

}  // namespace gpurec::model
