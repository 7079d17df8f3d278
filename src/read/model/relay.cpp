#include "read/model/relay.h"

#include <functional>
#include <utility>

namespace gpurec::model {

void Load::Deliver(Consumer& consumer) {
  const auto deliver = [&]<class Row>(Table<Row>& rows) {
    if (!rows.empty()) consumer.OnRows(Batch(std::in_place_type<Rows<Row>>, rows));
    rows.clear();
  };
  std::apply([&](auto&... each) { (deliver(each), ...); }, tables);
  if (const std::optional<Time> time = std::exchange(settled, {})) consumer.OnSettled(*time);
}

Relay::Relay(Consumer& consumer)
    : consumer_(consumer), thread_(std::bind_front(&Relay::Deliver, this)) {}

void Relay::Send(Load& load) {
  AwaitUntilAtMost(kLoads - 1);
  std::swap(loads_.at(sent_ % kLoads), load);
  const std::scoped_lock lock(mutex_);
  ++sent_;
  changed_.notify_one();
}

void Relay::AwaitUntilAtMost(size_t waiting) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || sent_ - delivered_ <= waiting; });
  if (failure_) std::rethrow_exception(failure_);
}

void Relay::Deliver(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!failure_ && changed_.wait(lock, stop, [this] { return delivered_ < sent_; }) &&
         !stop.stop_requested()) {
    lock.unlock();
    std::exception_ptr failure;
    try {
      loads_.at(delivered_ % kLoads).Deliver(consumer_);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = std::move(failure);
    ++delivered_;
    changed_.notify_one();
  }
}

}  // namespace gpurec::model
