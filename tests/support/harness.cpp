#include "support/harness.h"

#include <sys/mman.h>

#include <filesystem>

#include "base/error.h"
#include "read/files/read.h"
#include "read/model/enum_names.h"
#include "trace/format/chunk_reader.h"

namespace gpurec::testing {
namespace {

constexpr event::DeviceId kDevice{1};

class Keeper final : public model::Consumer {
 public:
  explicit Keeper(Tables& tables) : tables_(tables) {}

  void OnRows(model::Batch batch) override {
    model::WithRows(batch, [this]<class Row>(model::Rows<Row> rows) {
      std::ranges::copy(rows, std::back_inserter(std::get<std::vector<Row>>(tables_.large)));
    });
    summarizer_.OnRows(batch);
  }
  void OnSettled(Time time) override { summarizer_.OnSettled(time); }
  void Finish() { tables_.summary = summarizer_.Finish(tables_.catalog); }

 private:
  Tables& tables_;
  analysis::Summarizer summarizer_;
};

}  // namespace

TemporaryFolder::TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw SystemError("make a folder", errno);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

File FileWith(ByteView bytes) {
  const int descriptor = memfd_create("trace", MFD_CLOEXEC);
  File file(descriptor, "/proc/self/fd/" + std::to_string(descriptor));
  file.WriteAt(0, bytes);
  return file;
}

Bytes BytesOf(const File& file) {
  Bytes bytes(file.Size());
  file.ReadAt(0, bytes);
  return bytes;
}

std::map<std::string, int> Tables::Tally() const {
  std::map<std::string, int> tally;
  for (const model::GpuOp& op : ops()) {
    ++tally[(op.name != nullptr ? op.name->text : "?") + " " +
            std::string(model::ToString(op.state))];
  }
  return tally;
}

Tables ReadPath(const std::string& path) {
  Tables tables;
  Keeper keeper(tables);
  tables.catalog = files::ReadTraces({&path, 1}, keeper);
  keeper.Finish();
  return tables;
}

Tables Read(ByteView trace) { return ReadPath(FileWith(trace).path()); }

std::vector<std::pair<size_t, format::ChunkHeader>> ChunksOf(ByteView trace) {
  const File file = FileWith(trace);
  format::ChunkReader reader(file);
  std::vector<std::pair<size_t, format::ChunkHeader>> chunks;
  while (const auto header = reader.NextHeader()) {
    chunks.emplace_back(reader.offset() - header->payload_bytes - sizeof(*header), *header);
  }
  return chunks;
}

TraceBuilder::TraceBuilder(uint64_t segment_bytes) : writer_(*this, {}, segment_bytes) {
  Add(event::RunStart{.time = At({}), .id = 1});
  StartProcess({});
}

TraceBuilder& TraceBuilder::NextProcess(Duration at) {
  Add(event::ProcessEnd{.time = At(at), .ending = event::Ending::kExit});
  writer_.Forget(process_);
  StartProcess(at);
  return *this;
}

void TraceBuilder::StartProcess(Duration at) {
  names_.clear();
  writer_.Select(++process_);
  Add(event::ProcessStart{.time = At(at), .pid = 4710 + process_});
  Add(event::Device{.id = kDevice, .name = Intern("GPU"), .api = event::Api::kCuda});
}

TraceBuilder& TraceBuilder::OnStream(uint32_t stream) {
  stream_ = event::StreamId{stream};
  return *this;
}

TraceBuilder& TraceBuilder::Launch(const std::string& name, Duration at, uint32_t ops) {
  Add(event::Launch{.time = At(at),
                    .id = launches_[name] = event::LaunchId{++launch_count_},
                    .call = Intern("launch"),
                    .name = Intern(name),
                    .device = kDevice,
                    .stream = stream_,
                    .ops = ops,
                    .kind = ops == 1 ? event::OpKind::kKernel : event::OpKind::kGraph,
                    .ordering = event::Ordering::kInOrder});
  return Add(event::CallEnd{.time = At(at + std::chrono::microseconds(1)),
                            .outcome = event::Outcome::kOk});
}

TraceBuilder& TraceBuilder::Queue(const std::string& name, uint64_t count) {
  for (uint64_t index = 0; index < count; ++index) {
    Launch(name, std::chrono::microseconds(index));
    if (index % 10'000 == 0) EndChunk();
  }
  return *this;
}

TraceBuilder& TraceBuilder::Kernel(const std::string& name, Duration start, Duration end) {
  event::Kernel kernel;
  Fill(kernel, name, start, end);
  return Add(kernel);
}

TraceBuilder& TraceBuilder::Transfer(event::OpKind kind, Duration start, Duration end) {
  event::Transfer transfer{.kind = kind};
  Fill(transfer, std::string(model::ToString(kind)), start, end);
  return Add(transfer);
}

TraceBuilder& TraceBuilder::EndChunk() {
  writer_.FinishChunk();
  writer_.Drain();
  writer_.StartSegmentIfDue();
  writer_.Drain();
  return *this;
}

TraceBuilder& TraceBuilder::Exit() {
  Add(event::ProcessEnd{.time = At({}), .ending = event::Ending::kExit});
  writer_.Select(format::kRunItself);
  return Add(event::RunEnd{.time = At({})});
}

void TraceBuilder::Append(ByteView bytes, uint64_t /*dropped*/) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

event::NameId TraceBuilder::Intern(const std::string& text) {
  const auto [entry, fresh] =
      names_.try_emplace(text, event::NameId{static_cast<uint32_t>(names_.size() + 1)});
  if (fresh) Add(event::Name{.id = entry->second, .text = text});
  return entry->second;
}

void TraceBuilder::Fill(event::Op& op, const std::string& name, Duration start, Duration end) {
  op.start = At(start);
  op.end = At(end);
  op.launch = launches_[name];
  op.name = Intern(name);
  op.device = kDevice;
  op.stream = stream_;
  op.state = event::OpState::kDone;
}

}  // namespace gpurec::testing
