#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/ranks/circles.h"

// How fast collectives move their data, by the definitions of nccl-tests.
namespace gpurec::analysis {

// The collectives of one function, of about one size, in groups of one size.
struct Bandwidth {
  // How much is known of their times.
  enum class Known : uint8_t {
    kAll,
    kBound,  // Some member's part is missing, so `transfer` may hold waiting.
    kNothing,
  };

  model::CommFunction function{};
  uint32_t group_size = 0;  // 0 if unknown.
  Known known{};
  uint64_t count = 0;  // Each collective counts once, however many members it has.
  uint64_t bytes = 0;  // In all. Each has those of its larger side: the output of an AllGather.
  Duration transfer{};
  Duration waiting{};  // Of the mean member.

  // In bytes a second.
  std::optional<double> algorithm() const;
  std::optional<double> bus() const;
};

// Ranks whose transfers take much longer than the like of them do between others.
struct SlowLink {
  std::vector<size_t> ranks;  // Indexes of the logs.
  model::CommFunction function{};
  uint64_t bytes =
      0;  // These three, with the function, are of the kind of collective that loses the most.
  Duration transfer{};
  Duration usual{};
  Duration cost{};
  Time start;  // Of the slowest.
  Time end;
};

class BandwidthTally {
 public:
  // `hosts` is how many the circle spans, and `fastest` the part that waited least.
  void Add(const Circle& circle, size_t hosts, const Part& fastest, Duration waiting);
  void AddUntimed(std::span<const Communication* const> logs);

  // The most time first.
  std::vector<Bandwidth> Rows() const;

  // Those that cost at least `least`, the worst first.
  std::vector<SlowLink> SlowLinks(Duration least) const;

 private:
  struct Pace {
    std::vector<double> ns_per_byte;
    uint64_t bytes = 0;
    Part slowest;
  };
  using Kind = std::tuple<model::CommFunction, uint32_t, uint8_t>;  // With both sizes.

  Bandwidth& RowFor(model::CommFunction function, uint32_t group_size, uint64_t bytes,
                    Bandwidth::Known known);

  std::map<std::pair<Kind, Bandwidth::Known>, Bandwidth> rows_;
  std::map<std::pair<Kind, size_t>, std::map<const Circle*, Pace>> paces_;  // With the hosts.
};

}  // namespace gpurec::analysis
