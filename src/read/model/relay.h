#pragma once

#include <array>
#include <condition_variable>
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

  // Leaves it empty.
  void Deliver(Consumer& consumer);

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

  // Leaves `load` empty. Waits if the consumer is far behind.
  void Send(Load& load);

  // Returns when the consumer has taken all that was sent.
  void Await() { AwaitUntilAtMost(0); }

 private:
  // Enough to even out the bursts of both sides.
  static constexpr size_t kLoads = 32;

  void AwaitUntilAtMost(size_t waiting);
  void Deliver(const std::stop_token& stop);

  Consumer& consumer_;
  std::array<Load, kLoads> loads_;  // The thread has those from `delivered_` up to `sent_`.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  size_t sent_ = 0;
  size_t delivered_ = 0;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace gpurec::model
