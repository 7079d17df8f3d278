#pragma once

#include <tuple>

#include "record/counters/layout.h"
#include "record/counters/output.h"

namespace gpurec::counters {

// The counters of one load of a code object on one device, and how much of each is in the trace.
// The device's own counters are never reset. Threads: one at a time.
class Set {
 public:
  // Code objects may share their names, and devices may use the same addresses.
  using Identity = std::tuple<std::string, Address, Address, Address>;

  static Identity Identify(const Table& table, const Layout& layout) {
    return {table.uuid, layout.data.start, layout.counters.start, layout.names.start};
  }

  // Throws Error, as the rest do. What was written before then is never written again.
  Set(const Table& table, const Layout& layout, const Fetch& fetch);

  const Identity& identity() const { return identity_; }
  bool IsDescribedIn(uint64_t epoch) const { return epoch_ == epoch; }

  void Describe(event::CounterSetId id, uint64_t epoch, const Table& table, const Fetch& fetch,
                Output& output);
  void WriteGains(const Fetch& fetch, Output& output);

 private:
  struct Written {
    uint64_t count = 0;
    uint64_t full = 0;
  };

  Identity identity_;
  Layout layout_;
  std::vector<Function> functions_;
  std::vector<Written> written_;
  event::CounterSetId id_{};
  uint64_t epoch_ = 0;
};

}  // namespace gpurec::counters
