#pragma once

#include <unordered_map>
#include <vector>

#include "record/sources/common/result.h"
#include "record/sources/cuda/stamps/device/stamper.h"

namespace gpurec::cuda::stamps {

// Which stamps of a twin lie round which operation. It outlasts the twin while samples are in
// flight.
struct TwinLayout {
  // A twin begins with this many stamps in a row. From the second on, they show what a stamp takes.
  static constexpr size_t kLeadingStamps = 4;

  struct Node {
    sources::Result result;
    uint32_t before = 0;
    uint32_t after = 0;
  };

  std::vector<Node> nodes;
  size_t stamps = kLeadingStamps;
  uint64_t key = 0;        // The same for graphs that run the same work from the same places.
  Stamper::Lease scratch;  // Where the stamps go, on the device.
};

// Where each node of a graph was captured.
using NodeOrigins = std::unordered_map<CUgraphNode, event::Origin>;

// A copy of a graph with stamps between its nodes, which can be replayed in the graph's place.
// Ownership: borrows `tools`, and owns an executable graph unless it is abandoned.
// Threads: one at a time.
class Twin {
 public:
  // `graph` is left as it is. Throws Error, which says why it can have no twin.
  Twin(const Tools& tools, Stamper& stamper, CUgraph graph, cuuint64_t flags,
       const NodeOrigins& origins, size_t most_nodes);
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;
  ~Twin();

  CUgraphExec exec() const { return exec_; }
  const std::shared_ptr<const TwinLayout>& layout() const { return layout_; }

  // For when its context has gone, and taken the executable graph along.
  void Abandon() { exec_ = nullptr; }

 private:
  const Tools& tools_;
  std::shared_ptr<const TwinLayout> layout_;
  CUgraphExec exec_ = nullptr;
};

// Destroys a graph of ours at the end of its scope.
using OwnGraph = std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)>;

}  // namespace gpurec::cuda::stamps
