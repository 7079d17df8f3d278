#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "record/recorder/recorder.h"

namespace gpurec::nccl {

// What NCCL says of one call.
struct Call {
  event::CommFunction function{};
  event::DataType datatype{};
  std::optional<uint64_t> bytes;  // Of a ReduceScatter: those of its output.
  int peer = -1;                  // Or the root.
};

// Numbers and records the calls of one member of one communicator. They are numbered in a pause
// too, so that a number means the same call on every member.
// Ownership: never destroyed, since a graph's replays use its numbers.
// Threads: any. May throw std::bad_alloc.
class Communicator {
 public:
  // Before version 4, the last three are not known.
  Communicator(recorder::Recorder& recorder, uint64_t hash, int size, int member);

  // ---- From version 5.

  // The calls between ncclGroupStart and ncclGroupEnd have one `batch`, and are launched together.
  // A message has no peer yet, and so no number.
  void OnCall(const Call& call, uint64_t batch, bool captured);

  // True if the launch is a capture. The caller must then call OnCaptured after it.
  bool OnLaunch();
  void OnCaptured() noexcept;

  // NCCL hands the work to the network, either `at_once` after its launch, or on a thread of CUDA's
  // just before it runs.
  void OnHandOver(const Call& call, bool at_once);

  void OnEnd();

  // ---- Before version 5, a call is told of only as it is handed over.

  // `nth` is NCCL's count of the collectives with that function.
  void OnLaunched(uint64_t hash, int member, const Call& call, uint64_t nth);

 private:
  using Stage = event::Collective::Stage;

  static constexpr int kKindBits = 6;

  bool IsNew(const Call& call);
  event::Collective Describe(const Call& call) const;
  std::atomic<uint64_t>& SequenceOf(const event::Collective& collective);
  void Report(event::Collective& collective, Stage stage);
  void Capture(event::Collective collective);
  void WithdrawFirstMessage();
  void ReportUnplaced(Stage stage);
  void EndBatch();

  recorder::Recorder& recorder_;
  std::mutex mutex_;
  event::Collective blank_;  // What the calls of the batch have in common.
  std::atomic<uint64_t> collectives_ = 0;
  std::map<event::Lane, std::atomic<uint64_t>> messages_;
  std::array<uint64_t, static_cast<size_t>(event::CommFunction::kSend)> by_function_{};
  std::array<uint64_t, size_t{1} << kKindBits> kinds_{};  // Of recent calls.
  bool hands_over_late_;  // NCCL may, once the communicator is in a graph.

  // Of the batch.
  uint64_t batch_ = 0;
  bool captured_ = false;
  std::vector<event::Collective> unplaced_;         // Those that are in no launch yet.
  std::optional<event::Collective> first_message_;  // Stands for them all until the launch.
};

}  // namespace gpurec::nccl
