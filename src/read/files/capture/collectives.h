#pragma once

#include <map>
#include <vector>

#include "read/files/capture/dictionary.h"
#include "trace/event/collective_events.h"

namespace gpurec::imports {

// Makes the events of one process's collectives. They must come in order, as no file numbers them.
// Ownership: borrows `dictionary`.
class CollectiveCounter {
 public:
  CollectiveCounter(const Dictionary& dictionary, std::optional<uint32_t> rank, uint32_t world_size)
      : dictionary_(dictionary), rank_(rank), world_size_(world_size) {}

  // Its time and stage are left blank.
  event::Collective Next(uint32_t shape_number);

 private:
  // A group's ranks, up to where a long list is cut.
  struct List {
    std::vector<uint32_t> ranks;
    bool is_whole = true;
  };

  const List& ListOf(event::NameId text);
  event::Maybe PlaceOf(std::optional<uint32_t> rank, const CommShape& shape);

  const Dictionary& dictionary_;
  std::optional<uint32_t> rank_;
  uint32_t world_size_;
  std::map<event::NameId, List> lists_;
  std::map<std::pair<uint64_t, event::Lane>, uint64_t> sequences_;
};

}  // namespace gpurec::imports
