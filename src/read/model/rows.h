#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/units.h"
#include "read/model/hardware/family.h"
#include "read/model/hardware/operator_cost.h"
#include "trace/event/fields.h"
#include "trace/event/host_events.h"
#include "trace/event/save_events.h"

// One struct for a row of each table. Text is valid UTF-8, and empty where it is unknown. Pointers
// lead into the Catalog, and are null where the trace does not say. The row of a large table
// lists its Times, so that they can be moved to another clock.
namespace gpurec::model {

using Id = int64_t;  // From 1, and unique in its table across all the traces read together.
using event::Memory;
using event::OpKind;
using event::OpState;

struct Name {
  size_t index = 0;  // Dense, from 0.
  std::string text;
  std::string shortened;  // Empty if `text` is short as it is.
  KernelTraits traits;    // Should it be a kernel's.

  std::string_view short_text() const { return shortened.empty() ? text : shortened; }
};

struct Ending {
  event::Ending kind{};
  std::optional<int> code;  // The exit code or the signal.
};

struct Run {
  Id id = 0;
  uint64_t identity = 0;  // The same in every copy of its trace; 0 if unknown.
  std::string path;
  std::string host;
  std::string command;
  std::string version;
  std::string imported_from;  // The format, if this is or was another profiler's file.
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<Ending> ending;  // Of the program that was started.
  bool closed = false;           // The trace has its last chunk.
  uint64_t damaged_bytes = 0;
  uint32_t budget_ppm = 0;        // Of --overhead; 0 if everything was timed.
  bool has_metrics = false;       // They were asked for.
  bool is_save = false;           // It is a window that was saved for some triggers.
  std::optional<Time> kept_from;  // If the trace keeps only a window: where that begins.

  // The format of our own export of a recording.
  static constexpr std::string_view kOwnExport = "gpurec-chrome";

  bool is_ours() const { return imported_from.empty() || imported_from == kOwnExport; }
};

struct Process {
  enum class Stage : uint8_t {
    kOpen,
    kRead,    // It has ended, and has no more rows once the reading has next been settled.
    kVacant,  // The row stands for no process: see Builder::Forget.
  };

  Id id = 0;
  const Run* run = nullptr;
  std::optional<uint32_t> pid;
  std::optional<uint32_t> parent_pid;
  std::optional<uint32_t> rank;
  uint32_t world_size = 0;  // How many ranks the job has; 0 if unknown.
  std::string command;
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<Ending> ending;
  bool complete = false;  // It ended its stream in good order.
  Stage stage{};
  bool lacks_definitions = false;  // Its later names and origins were past an Allowance.

  // The first free of an allocation that the reader had given up on, and so listed as never freed.
  std::optional<Time> unmatched_free;
};

// A process of the run that recorded nothing.
struct UntracedProcess {
  const Run* run = nullptr;
  uint32_t pid = 0;
  std::string command;
};

struct Device {
  Id id = 0;
  std::string host;
  event::Api api{};
  uint32_t ordinal = 0;
  std::string uuid;
  std::string name;
  uint64_t memory_bytes = 0;
  uint32_t multiprocessors = 0;
  uint32_t capability = 0;  // These three as in event::Device.
  uint32_t clock_khz = 0;
  uint64_t memory_bytes_per_s = 0;
  std::optional<Duration> clock_error;
  uint32_t seen_by = 0;  // The pid of the one process to which `ordinal` means it, or else 0.
};

// What the program calls one of its threads, or else one of its streams. The last given holds.
struct Label {
  const Process* process = nullptr;
  const Name* name = nullptr;
  uint32_t thread = 0;
  event::StreamId stream{};
};

// A place in a program. A frame has no name, and may have no file.
struct Site {
  const Name* name = nullptr;
  const Name* function = nullptr;
  const Name* file = nullptr;
  const Name* detail = nullptr;  // An operator's input shapes, or a range's domain.
  uint32_t line = 0;
  event::SiteKind kind{};
  bool on_stream = false;           // In the nest of a zone, it is one on a stream.
  const Name* arguments = nullptr;  // As in event::Site.

  bool operator==(const Site&) const = default;
};

// A part of a model, as PyTorch's nn.Module is. Equal ones are one object.
struct Module {
  // How torch.profiler begins the name of a frame that is the call of one.
  static constexpr std::string_view kFramePrefix = "nn.Module: ";

  const Module* outer = nullptr;  // Null for the model itself.
  const Name* name = nullptr;     // "layers.3.mlp", or for the model "(Llama)".
  const Name* folded = nullptr;   // "layers.*.mlp".
  const Name* type = nullptr;     // Null until one of its own calls has been seen.
  uint32_t depth = 0;

  const Module& Model() const {
    const Module* top = this;
    while (top->outer != nullptr) top = top->outer;
    return *top;
  }
};

// The part of a training step that some work belongs to.
enum class Phase : uint8_t { kUnknown, kForward, kBackward, kOptimizer };

// Bits, which signs.h names.
using Signs = uint8_t;

// A site and all that lie outside it: a stack, or a nest of zones. Equal paths are one object, in
// all the traces read together.
struct Path {
  Id id = 0;  // Dense. Negative for the place of a zone, which is in no table.
  const Path* outer = nullptr;
  const Path* own = nullptr;  // The innermost kFrame or kZone: the user's, and not a library's.
  Site site;
  uint32_t depth = 0;                  // From 1.
  Signs signs = 0;                     // Of all its sites.
  const OperatorCost* cost = nullptr;  // Of a call of its innermost operator, if that is known.
};

// Where a call, an operation or an allocation came from.
struct Origin {
  const Path* stack = nullptr;
  const Path* zones = nullptr;
  const Module* module = nullptr;
  Id zone = 0;             // The row of the innermost of `zones`; 0 for none.
  bool inherited = false;  // From the thread that waited for the one that made the call.
  bool captured = false;   // From when the operation was put into a graph, and not from the replay.
  Phase
      pass{};  // If the recorder knew it. The backward pass then has its forward operator's stack.

  bool known() const { return stack != nullptr || zones != nullptr; }
};

// The id of a row that others refer to by a serial number, which is unique in its process.
constexpr Id ScopedId(const Process& process, uint64_t serial) {
  constexpr int kSerialBits = 40;
  const uint64_t number = serial & ((uint64_t{1} << kSerialBits) - 1);
  return number == 0 ? 0 : ((process.id - 1) << kSerialBits) | static_cast<Id>(number);
}

struct KernelShape {
  std::array<uint32_t, 3> grid{};  // 0 where unknown, as are the next two.
  std::array<uint32_t, 3> block{};
  uint32_t registers = 0;
  event::Maybe shared_bytes{};
  event::Maybe local_bytes{};
  uint64_t local_total_bytes = 0;
};

constexpr bool IsOnHost(Memory memory) {
  return memory == Memory::kHost || memory == Memory::kPageable || memory == Memory::kPinned;
}

// How the times of a launch that was not timed were worked out. They are in no table.
enum class Reckoned : uint8_t {
  kNo,
  kByCohort,    // It is given the usual length.
  kOnlyBounds,  // Its length is not known, so it ends as it starts.
};

struct GpuOp {
  Id id = 0;
  const Name* name = nullptr;
  const Process* process = nullptr;
  const Device* device = nullptr;
  Time start;  // Both only in the state kDone, or if it is reckoned.
  Time end;
  Time latest_end;  // If it is reckoned. Its stream may have been at work until then.
  Time launched;    // When its call began. Only if that is known.
  Id call = 0;      // 0 where unknown, as are the next five.
  uint64_t bytes = 0;
  event::StreamId stream{};
  uint32_t thread = 0;  // That launched it.
  uint32_t graph = 0;
  uint32_t node = 0;
  uint32_t weight = 1;       // Under a budget: how many like it this stands for,
  uint32_t sample = 0;       // and the stretch of its process's launches that it was timed with,
  event::CohortId cohort{};  // or else its cohort in that process.
  Reckoned reckoned{};
  OpKind kind{};
  OpState state{};
  Memory source{};
  Memory destination{};
  bool set_aside = false;        // It ended, and is kUntimed because its times cannot be true.
  bool has_collectives = false;  // Rows of that table name it.
  bool migration = false;        // The driver's own copy of unified memory, on no stream.
  KernelShape shape;
  Origin origin;
  CostShare share;

  using Times = event::Fields<&GpuOp::start, &GpuOp::end, &GpuOp::latest_end, &GpuOp::launched>;

  bool timed() const { return state == OpState::kDone; }

  // A copy that the driver makes with the CPU, although it was asked for on a stream.
  bool on_host() const { return IsOnHost(source) && IsOnHost(destination); }

  // Whether its time is the GPU's. A migration mostly lies inside the kernel that waits for it.
  bool occupies_gpu() const { return kind != OpKind::kCopy || (!migration && !on_host()); }
};

// Under a budget: the work of one stream that no mark, sample or wait has shown to be over.
struct Doubt {
  const Process* process = nullptr;
  const Device* device = nullptr;
  event::StreamId stream{};
  std::vector<GpuOp> candidates;  // If the stream was at any work, it was at one of these.
  uint64_t queued = 0;            // Behind them.
  bool held_up = false;           // It had yet to pass the mark that follows them.
};

// What one kernel came to before the window that a trace has kept.
struct EarlierKernel {
  const Run* run = nullptr;
  const Name* name = nullptr;
  uint64_t count = 0;
  Duration total{};
};

// An event that a window of a run was saved for.
struct Trigger {
  const Run* run = nullptr;
  event::TriggerKind kind{};
  Time start;
  Time end;
  Duration excess{};  // Of a step or a zone.
  std::string text;
  std::string cause;  // As in the table idle, or the name of the work that took longer.
  std::string origin;
};

struct Call {
  Id id = 0;
  const Name* name = nullptr;
  const Process* process = nullptr;
  Time start;
  std::optional<Time> end;
  uint32_t thread = 0;
  event::StreamId stream{};
  int32_t status = 0;  // Only with an end.
  event::Outcome outcome{};
  Origin origin;
  uint64_t event = 0;  // The handle of the API's event that it records or waits for.

  using Times = event::Fields<&Call::start, &Call::end>;

  // One that ended before a window began has no end either.
  bool is_open() const { return !end && outcome != event::Outcome::kEarlier; }
  Time latest_end() const { return end.value_or(is_open() ? Time::max() : start); }
};

// One look at a thread from outside.
struct HostSample {
  const Process* process = nullptr;
  Time time;
  Duration length{};  // How long before `time` it stands for. 0 if it only shows a place.
  const Path* stack = nullptr;
  const Path* holder_stack = nullptr;  // Of the thread that had the GIL that this one waited for.
  uint32_t thread = 0;
  uint32_t holder = 0;
  uint32_t dropped = 0;  // How many of its process's found no room just before it.
  event::HostState state{};
  bool inherited = false;  // The thread worked for another, which waited for it.

  using Times = event::Fields<&HostSample::time>;
};

// A stretch of time in which a process's GPU work was not timed. It is not idle time.
struct Gap {
  const Process* process = nullptr;
  Time start;
  Time end;
  event::GapKind kind{};

  using Times = event::Fields<&Gap::start, &Gap::end>;
};

struct Loss {
  const Process* process = nullptr;
  event::LossKind kind{};
  uint64_t count = 0;
  Time start;
  Time end;
};

struct Note {
  const Run* run = nullptr;
  const Process* process = nullptr;
  std::string text;
  event::NoteKind kind{};
};

// Adds `offset` to each of a row's times that is there.
template <class Row>
void Shift(Row& row, Duration offset) {
  Row::Times::ForEach(row, [&]<class Field>(Field& field) {
    if constexpr (std::is_same_v<Field, Time>) field += offset;
    if constexpr (std::is_same_v<Field, std::optional<Time>>) {
      if (field) *field += offset;
    }
  });
}

}  // namespace gpurec::model
