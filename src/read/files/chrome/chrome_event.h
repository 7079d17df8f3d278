#pragma once

#include <string>
#include <vector>

#include "read/files/capture/dictionary.h"
#include "read/files/capture/record.h"
#include "read/files/chrome/comm_arguments.h"
#include "read/files/parse/json.h"

namespace gpurec::imports {

// The members of one trace event that we have a use for. They may come in any order.
struct ChromeEvent {
  // A process or a thread: a number, or else text.
  struct Identity {
    int64_t key = 0;  // The number, or a negative hash of the text.
    bool is_text = false;
  };

  struct Numbers {
    char phase = 0;
    Stamp start = kNever;
    std::optional<int64_t> duration;
    bool coarse = false;  // `start` was written with too few digits.
    Identity pid;
    Identity tid;
    bool global_id = false;

    // From its args.
    std::optional<int64_t> device, stream, correlation, bytes, process, rank, world_size;
    std::optional<int64_t> address, device_type, total_allocated;
    std::optional<int64_t> status, xla_correlation, sequence, forward_thread;
    std::optional<int64_t> begin_ns, end_ns, rocprof_device, queue, host_pid,
        host_tid;  // rocprof v1.
    uint64_t series_skipped = 0;
    bool tells_of_loss = false;
    Shape shape;
    event::OpState state = event::OpState::kDone;
    event::Memory source{};
    event::Memory destination{};
  };

  // Takes the next value of `json`. Its strings keep their room from one event to the next.
  void Read(Json& json);

  Numbers is;
  std::string name;
  std::string category;
  std::string pid_text;  // These two only where they are not numbers.
  std::string tid_text;
  std::string id_text;
  std::string label;  // The `name` in its args.
  std::string shapes;
  std::vector<std::string> types;  // These two of an operator's inputs.
  std::vector<std::string> values;
  std::string stack;
  std::string details;  // XLA's, of a kernel, a copy or a fill.
  CommArguments collective;
  std::vector<std::pair<std::string, double>> series;  // Of a counter.

 private:
  void ReadMember(Json& json, std::string_view key);
  void ReadId(Json& json);
  void ReadArgument(Json& json, std::string_view key);
  std::string_view NoteSeries(Json& json, std::string_view key);
  std::vector<std::string>* WordsArgument(std::string_view key);
  std::string* TextArgument(std::string_view key);
  std::optional<int64_t>* WholeArgument(std::string_view key);
  std::optional<int64_t>* TrackArgument(std::string_view key);

  std::string series_name_;
};

// Whether an event may start with this key.
bool IsEventKey(std::string_view key);

}  // namespace gpurec::imports
