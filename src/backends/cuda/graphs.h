#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/driver.h"

namespace gpurec::cuda {

// What each executable graph runs, and where each of its nodes was captured. An origin follows its
// node through clones, child graphs and instantiation. Where it cannot be followed there is none.
// Ownership: borrows all its arguments.
// Threads: any, under a lock that is held for no call into CUDA. May throw std::bad_alloc.
class Graphs {
 public:
  using NodeId = uint64_t;

  // The clones that one call made, each with the node of the program's that it comes from.
  using Clones = std::unordered_map<NodeId, NodeId>;

  Graphs(const Cupti& cupti, const Driver& driver, recorder::Recorder& recorder)
      : cupti_(cupti), driver_(driver), recorder_(recorder) {}

  void AddNode(CUgraphNode node, event::Origin origin);
  void CloneNode(CUgraphNode original, CUgraphNode clone, Clones* clones);
  void DestroyNode(CUgraphNode node);

  void Instantiate(CUgraphExec exec, CUgraph graph, const Clones& clones);

  // Launches after the call `correlation` run the nodes of `graph`, or of who knows what if null.
  void Update(CUgraphExec exec, CUgraph graph, uint32_t correlation);

  void LoseCount(CUgraphExec exec);
  void Destroy(CUgraphExec exec);

  // For when calls have gone unseen, so that a handle may mean another graph.
  void ForgetExecs();

  // How many kernels, copies and fills a replay runs, if that is known.
  std::optional<uint32_t> OpsOf(CUgraphExec exec);

  // Blank if it is not certain. `correlation` is that of the replay.
  event::Origin OriginOf(NodeId id, uint32_t correlation);

 private:
  static constexpr size_t kMaxNodes = size_t{1} << 18;
  static constexpr size_t kMaxVersions = 256;

  struct Version {
    uint32_t after = 0;  // A correlation id.
    event::Origin origin;
  };

  struct Node {
    std::vector<Version> versions;
    bool destroyed = false;  // Its results may still be on their way.
  };

  struct Exec {
    std::optional<uint32_t> ops;
    std::optional<uint64_t> topology;
    std::vector<std::pair<NodeId, size_t>> nodes;  // With the position in the GraphShape.
  };

  std::optional<NodeId> IdOf(CUgraphNode node) const;
  std::vector<NodeId> IdsOf(const GraphShape& shape) const;
  event::Origin Latest(NodeId id) const;
  void Set(NodeId id, event::Origin origin);

  const Cupti& cupti_;
  const Driver& driver_;
  recorder::Recorder& recorder_;
  std::mutex mutex_;
  std::unordered_map<NodeId, Node> nodes_;
  std::unordered_map<CUgraphExec, Exec> execs_;
};

}  // namespace gpurec::cuda
