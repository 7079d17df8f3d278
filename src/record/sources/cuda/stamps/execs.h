#pragma once

#include "record/sources/cuda/graph_collectives.h"
#include "record/sources/cuda/stamps/queues.h"

namespace gpurec::cuda::stamps {

// One of the program's executable graphs.
// Threads: under its `mutex`, which is held across a replay, as the driver's own lock on it is.
struct Exec {
  std::mutex mutex;
  std::shared_ptr<Context> context;
  std::optional<Twin> twin;  // Only while it runs just what the graph does.
  Cohort* cohort = nullptr;
  uint32_t number = 0;
  bool twin_has_run = false;
  GraphCollectives collectives;

  // CUDA runs the replays of one graph in order, whatever their streams, and knows nothing of the
  // twin. So a twin only follows a replay in the same stream, and this event follows the twin.
  event::StreamId last_stream{};
  CUevent after_twin = nullptr;
  bool twin_was_last = false;
};

// Follows the program's graphs, and gives them their twins.
// Ownership: borrows all its arguments.
// Threads: those of the program. May throw std::bad_alloc.
class Execs {
 public:
  // Of the program's graphs that have twins, all together. docs/limits.md has what that takes.
  static constexpr size_t kMaxTwinnedNodes = size_t{1} << 15;

  Execs(const Tools& tools, Queues& queues, Cohorts& cohorts, Controller& controller)
      : tools_(tools), queues_(queues), cohorts_(cohorts), controller_(controller) {}

  // After a call that has added a node to what `stream` captures.
  void NoteCaptured(CUstream stream, event::Origin origin);
  void DestroyGraph(CUgraph graph);

  void Instantiate(CUgraphExec handle, CUgraph graph);

  // Before any call that changes it. From then on it is timed as a whole.
  void Update(CUgraphExec handle);

  void Destroy(CUgraphExec handle);
  void EndContext(const Context& context);

  // One that we did not see made is timed as a whole.
  std::shared_ptr<Exec> Find(CUgraphExec handle);

  // With its mutex held.
  void DropTwin(Exec& exec, std::string_view reason);

 private:
  static constexpr size_t kMaxOrigins = size_t{1} << 18;

  GraphCollectives CollectivesOf(CUgraph graph);
  void MakeTwin(Exec& exec, CUgraphExec handle, CUgraph graph);
  void TimeAsAWhole(Exec& exec, std::string_view reason);
  void Release(Exec& exec);

  const Tools& tools_;
  Queues& queues_;
  Cohorts& cohorts_;
  Controller& controller_;
  std::atomic<size_t> twinned_nodes_ = 0;
  std::atomic<uint32_t> numbers_ = 0;
  std::mutex mutex_;
  std::unordered_map<CUgraphExec, std::shared_ptr<Exec>> execs_;
  std::unordered_map<CUgraph, NodeOrigins> origins_;
  size_t origin_count_ = 0;
};

}  // namespace gpurec::cuda::stamps
