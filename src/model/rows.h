#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/units.h"
#include "event/values.h"

// One struct for a row of each table. Text is valid UTF-8, and empty where it is unknown. Pointers
// lead into the Catalog, and are null where the trace does not say.
namespace gpurec::model {

using Id = int64_t;  // From 1, and unique in its table across all the traces read together.
using event::Memory;
using event::OpKind;
using event::OpState;

struct Name {
  size_t index = 0;  // Dense, from 0.
  std::string text;
};

struct Ending {
  event::Ending kind{};
  std::optional<int> code;  // The exit code or the signal.
};

struct Run {
  Id id = 0;
  std::string path;
  std::string host;
  std::string command;
  std::string version;
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<Ending> ending;  // Of the program that was started.
  bool closed = false;           // The trace has its last chunk.
  uint64_t damaged_bytes = 0;
};

struct Process {
  Id id = 0;
  const Run* run = nullptr;
  std::optional<uint32_t> pid;
  std::optional<uint32_t> parent_pid;
  std::optional<uint32_t> rank;
  std::string command;
  std::optional<Time> start;
  std::optional<Time> end;
  std::optional<Ending> ending;
  bool complete = false;  // It ended its stream in good order.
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
  std::optional<Duration> clock_error;
};

struct KernelShape {
  std::array<uint32_t, 3> grid{};  // 0 where unknown, as are the next two.
  std::array<uint32_t, 3> block{};
  uint32_t registers = 0;
  event::Maybe shared_bytes{};
  event::Maybe local_bytes{};
  uint64_t local_total_bytes = 0;
};

struct GpuOp {
  Id id = 0;
  const Name* name = nullptr;
  const Process* process = nullptr;
  const Device* device = nullptr;
  Time start;  // Both only in the state kDone.
  Time end;
  Id call = 0;  // 0 where unknown, as are the next four.
  uint64_t bytes = 0;
  event::StreamId stream{};
  uint32_t graph = 0;
  uint32_t node = 0;
  OpKind kind{};
  OpState state{};
  Memory source{};
  Memory destination{};
  KernelShape shape;

  bool timed() const { return state == OpState::kDone; }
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

}  // namespace gpurec::model
