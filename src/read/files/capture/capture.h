#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "read/files/capture/dictionary.h"
#include "read/files/capture/op_sample.h"
#include "read/files/capture/sorter.h"
#include "read/files/capture/timebase.h"

namespace gpurec::imports {

// Numbers a process in its Capture.
enum class ProcessId : uint32_t {};

// All that one of another profiler's recordings says, gathered in whatever order it comes. This is
// what the reader of each format fills in. Past a limit, its functions throw Error.
// Threads: one at a time.
class Capture {
 public:
  static constexpr size_t kMaxProcesses = 4096;
  static constexpr size_t kMaxThreads = event::Label::kMaxCount;

  // Launches whose kernels are not in the file.
  struct Lost {
    uint64_t count = 0;
    Stamp first = 0;
    Stamp last = 0;
  };

  struct Process {
    uint32_t pid = 0;  // 0 if unknown.
    std::optional<uint32_t> rank;
    uint32_t world_size = 0;
    event::NameId command{};
    std::string pid_text;  // Where the file has that in place of a number.
    ThreadId thread{};     // That of its first call, or else of its first event.
    uint32_t calls = 0;
    uint32_t first_call = 0;  // These two are places among the file's calls and operations.
    uint32_t last_call = 0;
    Lost lost;
  };

  struct Thread {
    ProcessId process{};
    uint32_t tid = 0;
    event::NameId name{};
  };

  struct Pool {
    event::Pool definition;
    ThreadId thread{};
    Stamp first = kNever;       // Its earliest event,
    uint64_t bytes_before = 0;  // and what the file says was live before that.
  };

  // `name` is the file's, for messages.
  explicit Capture(std::string file_name) : name(std::move(file_name)) {}
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // These make what they do not find. A `key` is whatever tells things apart in the file.
  ProcessId FindProcess(int64_t key);
  ThreadId FindThread(ProcessId process, int64_t key);
  uint16_t FindDevice(int64_t key);
  uint32_t FindPool(ThreadId thread, uint16_t device, std::string_view pool_name,
                    event::Level level);

  void DescribeDevice(int64_t key, event::Device description);
  void AddToCommand(std::string_view word);

  Process& operator[](ProcessId id) { return processes_[Number(id)]; }
  Thread& operator[](ThreadId id) { return threads_[Number(id)]; }
  event::Device& device(uint16_t number) { return devices_[number - 1U]; }
  Pool& pool(uint32_t number) { return pools_[number - 1]; }
  std::span<Process> processes() { return processes_; }
  size_t pool_count() const { return pools_.size(); }

  void Add(Record record);

  // For a zone or a range whose end is a record of its own, with the same `link`.
  void AddBegin(const Record& record);

  // Whose is the GPU work that has no launch: the thread of the first call, or else of anything.
  ThreadId MainThread();

  // Alike for every file that is made from one recording.
  uint64_t fingerprint() const;

  // Uses up what has been kept of its operations.
  OpSample TakeSample();

  std::string name;
  std::string format;  // Set once it is known that the file is a trace.
  std::string host;
  std::string command;
  event::Api api{};
  std::optional<uint32_t> rank;  // For processes that have none of their own.
  uint32_t world_size = 0;
  std::optional<int64_t> unix_ns_at_zero;
  bool calls_imply_kernels = false;        // Its profiler cannot record launches alone.
  bool lists_lost_work = false;            // As our export does, which does not show captures.
  bool work_is_as_called = false;          // Its grids are only the arguments of HIP's calls.
  const Flaw* whole_graph_flaw = nullptr;  // Counted for each graph that is timed as a whole.

  Remarks remarks;
  Dictionary dictionary{remarks};

  // Records wait in these until Join has brought them all into `by_time`.
  Sorter by_launch;
  Sorter by_pair;
  Sorter by_time;

  Spread spread;
  uint64_t op_count = 0;
  bool has_kernels = false;

 private:
  void Survey(const Record& record);
  void SurveyOp(const Record& op, uint64_t digest);

  std::vector<Process> processes_;
  std::vector<Thread> threads_{1};
  std::vector<event::Device> devices_;
  std::vector<Pool> pools_;
  std::map<int64_t, ProcessId> process_ids_;
  std::map<std::pair<ProcessId, int64_t>, ThreadId> thread_ids_;
  std::map<int64_t, uint16_t> device_numbers_;
  std::map<std::tuple<ProcessId, uint16_t, event::NameId>, uint32_t> pool_numbers_;
  ThreadId calling_thread_{};
  ThreadId first_thread_{};
  uint32_t memory_events_ = 0;
  uint32_t places_ = 0;
  uint16_t last_device_ = 0;
  bool has_several_devices_ = false;  // With work.
  OpSample sample_;
  uint64_t op_digest_ = 0;
  uint64_t host_digest_ = 0;
};

constexpr Flaw kNameMissing{Harm::kLeftOut, "names that its events refer to are not in it"};
constexpr Flaw kCoarse{Harm::kLeftOut,
                       "times are in scientific notation and may have lost digits, so gaps and "
                       "overlaps are in doubt; use the file that the profiler wrote"};
constexpr Flaw kNotWork{Harm::kLeftOut, "barriers and markers on the GPU's queues were skipped"};
constexpr Flaw kNoStart{Harm::kDamaged, "events with no valid time were skipped"};

// Where a record goes in `by_time`. Of those that start together, the outermost is first.
Keyed::Key TimeKey(const Record& record);

// A link for a correlation id that each process counts for itself.
constexpr uint64_t ScopedLink(ProcessId process, std::optional<int64_t> correlation) {
  constexpr int kIdBits = 48;
  const uint64_t id = static_cast<uint64_t>(correlation.value_or(0)) % (uint64_t{1} << kIdBits);
  return id != 0 ? (uint64_t{Number(process)} << kIdBits) | id : 0;
}

// Spreads the bits of two numbers over one.
constexpr uint64_t Mix(uint64_t one, uint64_t other) {
  const uint64_t mixed =
      (((one * kGoldenRatio) >> 32) ^ (one * kGoldenRatio) ^ other) * kGoldenRatio;
  return mixed ^ (mixed >> 29);
}

}  // namespace gpurec::imports
