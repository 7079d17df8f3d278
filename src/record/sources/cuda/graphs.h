#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "record/sources/cuda/cupti/library.h"
#include "record/sources/cuda/driver.h"
#include "record/sources/cuda/graph_collectives.h"

namespace gpurec::cuda {

// What each executable graph runs, and where each of its nodes was captured. An origin follows its
// node through clones, child graphs and instantiation. Where it cannot be followed there is none.
// Ownership: borrows all its arguments.
// Threads: any, under a lock that is held for no call into CUDA. May throw std::bad_alloc.
class Graphs {
 public:
  using NodeId = uint64_t;

  // The clones that one call made, each with the node of the program's that it comes from.
  struct Clones {
    std::unordered_map<CUgraphNode, NodeId> kept;
    // The driver replaces some copies with nodes of its own, which then take the clone's id.
    std::vector<std::pair<NodeId, NodeId>> replaced;
  };

  // What a launch must know of an executable graph.
  struct Replay {
    std::optional<uint32_t> ops;  // How many kernels, copies and fills it runs, if that is known.
    // The correlation id of its last replay, if that was timed for the trace. A graph goes on
    // storing its times in the same place until it is timed again, so an untimed replay would
    // overwrite them.
    std::optional<uint32_t> exposed;

    GraphCollectives collectives;
  };

  Graphs(const Cupti& cupti, const Driver& driver, recorder::Recorder& recorder)
      : cupti_(cupti), driver_(driver), recorder_(recorder) {}

  void AddNode(CUgraphNode node, event::Origin origin);

  // With `clones`, it is for an executable graph, and is only added to those.
  void CloneNode(CUgraphNode original, CUgraphNode clone, Clones* clones);
  void DestroyNode(CUgraphNode node, Clones* clones);

  void Instantiate(CUgraphExec exec, CUgraph graph, Clones clones);

  // Launches after the call `correlation` run the nodes of `graph`, in place of the child that
  // `holder` holds, or of all if that is null.
  void Update(CUgraphExec exec, CUgraphNode holder, CUgraph graph, uint32_t correlation);

  void LoseCount(CUgraphExec exec);
  void Destroy(CUgraphExec exec);

  // For when calls have gone unseen, so that a handle may mean another graph.
  void ForgetExecs();

  Replay Find(CUgraphExec exec);
  void SetExposed(CUgraphExec exec, std::optional<uint32_t> correlation);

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
    Replay replay;
    std::map<CUgraphNode, GraphShape::Part> parts;
    std::vector<std::pair<NodeId, size_t>> nodes;  // With the position in the GraphShape.
  };

  std::optional<NodeId> IdOf(CUgraphNode node) const;
  std::vector<NodeId> IdsOf(const GraphShape& shape) const;
  GraphCollectives CollectivesOf(const Exec& exec) const;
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
