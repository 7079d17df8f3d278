#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/summary/summary.h"
#include "read/model/catalog.h"
#include "record/collector/trace_writer.h"

namespace gpurec::testing {

constexpr Time At(Duration since_start) { return Time(std::chrono::seconds(100) + since_start); }

// A folder that goes with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

File FileWith(ByteView bytes);
Bytes BytesOf(const File& file);

template <class Row>
using Kept = std::vector<Row>;

// A trace, read whole.
struct Tables {
  model::Catalog catalog;
  model::LargeTables<std::tuple, Kept> large;
  analysis::Summary summary;

  template <class Row>
  const std::vector<Row>& rows() const {
    return std::get<std::vector<Row>>(large);
  }
  const std::vector<model::GpuOp>& ops() const { return rows<model::GpuOp>(); }
  const std::vector<model::Call>& calls() const { return rows<model::Call>(); }
  const std::vector<model::Zone>& zones() const { return rows<model::Zone>(); }

  // How many operations there are of each "name state".
  std::map<std::string, int> Tally() const;
};

Tables ReadPath(const std::string& path);
Tables Read(ByteView trace);

// Where each chunk of a trace starts, with its header.
std::vector<std::pair<size_t, format::ChunkHeader>> ChunksOf(ByteView trace);

// Writes the trace of one process at a time with one device, event by event. A launch and its
// result are matched by their name.
class TraceBuilder final : collector::Sink {
 public:
  explicit TraceBuilder(uint64_t segment_bytes = collector::TraceWriter::kDefaultSegmentBytes);

  TraceBuilder& OnStream(uint32_t stream);

  // Ends the process at `at`, and goes on in a new one with the same device and the next pid.
  TraceBuilder& NextProcess(Duration at);

  // A call that takes a microsecond.
  TraceBuilder& Launch(const std::string& name, Duration at, uint32_t ops = 1);
  TraceBuilder& Queue(const std::string& name, uint64_t count);  // Launches, end to end from 0.
  TraceBuilder& Kernel(const std::string& name, Duration start, Duration end);
  TraceBuilder& Transfer(event::OpKind kind, Duration start, Duration end);

  template <class Event>
  TraceBuilder& Add(const Event& event) {
    writer_.Add(event);
    return *this;
  }

  // As the collector does. The process goes on after them.
  template <class Event>
  TraceBuilder& AddToRun(const std::vector<Event>& events) {
    writer_.Select(format::kRunItself);
    for (const Event& event : events) writer_.Add(event);
    writer_.Select(process_);
    return *this;
  }

  event::NameId Intern(const std::string& text);
  TraceBuilder& EndChunk();

  // Ends the process and the run in good order.
  TraceBuilder& Exit();

  const Bytes& bytes() { return EndChunk().bytes_; }
  Tables Build() { return Read(bytes()); }

 private:
  void Append(ByteView bytes, uint64_t dropped) override;
  void StartProcess(Duration at);
  void Fill(event::Op& op, const std::string& name, Duration start, Duration end);

  Bytes bytes_;
  collector::TraceWriter writer_;
  std::map<std::string, event::NameId> names_;
  std::map<std::string, event::LaunchId> launches_;
  uint64_t launch_count_ = 0;
  uint32_t process_ = 0;
  event::StreamId stream_{1};
};

}  // namespace gpurec::testing
