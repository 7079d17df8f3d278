#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

#include "read/model/catalog.h"

namespace gpurec::model {

// Rows on their way to a consumer.
struct Load {
  template <class Row>
  using Table = std::vector<Row>;

  void Deliver(Consumer& consumer) const;
  void Clear();

  LargeTables<std::tuple, Table> tables;
  std::optional<Time> settled;  // Follows the rows.
};

// Delivers loads in order on a thread of its own, so that the next can be read meanwhile. What the
// consumer throws comes out of the next call here, and ends the deliveries.
// Ownership: borrows `consumer`. Loads that have not been awaited are dropped at the end.
// Threads: one caller at a time.
class Relay {
 public:
  explicit Relay(Consumer& consumer);

  // Waits if the consumer is far behind.
  void Send(Load load);

  // Returns when the consumer has taken all that was sent.
  void Await();

 private:
  void AwaitUntilAtMost(size_t weight, std::unique_lock<std::mutex>& lock);
  void Deliver(const std::stop_token& stop);

  Consumer& consumer_;
  std::mutex mutex_;
  std::condition_variable_any sent_;
  std::condition_variable delivered_;
  std::deque<Load> loads_;  // The thread may be reading the first.
  size_t waiting_ = 0;      // Their weight.
  size_t awaited_ = 0;      // The weight at which the caller goes on, if it is waiting.
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace gpurec::model
