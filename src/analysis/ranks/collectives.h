#pragma once

#include <bit>
#include <map>
#include <span>
#include <vector>

#include "analysis/timeline/work.h"
#include "read/model/collective_rows.h"

namespace gpurec::analysis {

// One kernel's part in a collective, or in the messages with one peer.
struct Part {
  Time start;
  Time end;
  const model::Name* kernel = nullptr;
  uint64_t sequence = 0;  // Of the first call that it has, from 1.
  uint64_t bytes = 0;     // Of all those calls. 0 if unknown.
  model::CommFunction function{};
  uint8_t sharers = 1;  // How many parts its kernel has.
  bool has_other_peers = false;

  Duration length() const { return end - start; }
};

// The parts of one device that meet the same partners, in order. If there are too many it has a
// sample, which is the same one on every rank.
struct Series {
  struct Key {
    model::Seat seat;
    event::Lane lane;
    size_t kernel = 0;     // The slot of the one name that they have, if the group is not known.
    bool counted = false;  // Sequences count from where the recording began.

    auto operator<=>(const Key&) const = default;
  };

  static bool IsKept(uint64_t sequence, uint64_t stride);
  Duration MedianLength() const;

  Key key;
  uint64_t count = 0;
  uint64_t one_way = 0;  // How many of its kernels only sent or only received.
  uint64_t stride = 1;   // One in this many is kept. It is a power of two.
  std::vector<Part> parts;
};

// Sizes within a factor of two are summed up together.
constexpr uint8_t SizeClassOf(uint64_t bytes) {
  return static_cast<uint8_t>(std::bit_width(bytes));
}

// Calls of one kind that have no times.
struct Traffic {
  model::Seat seat;
  model::CommFunction function{};
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// The communication of one device, in bounded memory.
struct Communication {
  // Halves the largest samples until there are no more parts than `most`. Returns how many are
  // left.
  size_t Thin(size_t most);

  std::vector<Series> series;
  std::vector<Traffic> untimed;
  uint64_t left_out = 0;  // Kernels that would have needed too many series.
};

// Makes a Communication of kernels as they come.
class CollectiveLog {
 public:
  // For a kernel that is known only by its name.
  void Add(const Work& work);

  // The rows of one kernel must follow each other.
  void Add(const model::Collective& row);

  Communication Finish();

 private:
  static constexpr size_t kMaxKept = size_t{1} << 15;
  static constexpr size_t kMaxSeries = 4096;

  void CloseKernel();
  void CloseMessages(std::span<const model::Collective> rows);
  void AddPart(const Series::Key& key, Part part, bool one_way = false);
  void AddUntimed(const model::Collective& row);

  Communication log_;
  size_t kept_ = 0;
  std::map<Series::Key, size_t> series_indexes_;
  std::map<std::tuple<model::Seat, model::CommFunction, uint8_t>, size_t> traffic_indexes_;
  std::vector<model::Collective> kernel_;  // The rows of the one at hand.
};

}  // namespace gpurec::analysis
