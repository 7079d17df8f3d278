#include "runtime.h"

#include <sstream>

namespace {

constexpr uint32_t kArenaBytes = 4 << 20;

std::vector<gpurec_site> FindCountedLines(const Device::Info& info) {
  std::vector<gpurec_site> sites;
  std::istringstream source(info.source);
  uint32_t line = info.line;
  for (std::string text; std::getline(source, text); ++line) {
    if (text.ends_with("// counted")) sites.push_back(GPUREC_SITE("", "layer", info.file, line));
  }
  return sites;
}

}  // namespace

Runtime::TracedQueue::TracedQueue(Device& device, const char* name)
    : queue(device.OpenQueue()),
      adapter(queue->Adapter()),
      stream(gpurec::MakeStream(adapter, name)),
      zones(gpurec::MakeList(stream)) {}

void Runtime::TracedQueue::Log(gpurec_queue_op op, uint64_t bytes) const {
  auto event = gpurec::Sized<gpurec_queue_event>();
  event.op = op;
  event.stream = gpurec_stream_number(stream.get());
  event.waits = op == GPUREC_QUEUE_BARRIER ? 1 : 0;
  event.bytes = bytes;
  gpurec_queue_event_record(&event);
}

void Runtime::TracedQueue::WaitFor(const TracedQueue& other) const {
  queue->WaitFor(*other.queue);
  Log(GPUREC_QUEUE_BARRIER);
}

Runtime::Runtime()
    : device_(OpenDevice(kArenaBytes)),
      info_(device_->Describe()),
      transfer_(*device_, "transfer"),
      compute_(*device_, "compute"),
      gpu_(compute_.adapter.find_gpu(compute_.adapter.self)),
      arena_(gpu_, kArenaBytes),
      counted_lines_(FindCountedLines(info_)),
      counters_(arena_.Reserve(static_cast<uint32_t>(counted_lines_.size() * sizeof(uint32_t)))) {
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 1024);
  ResetCounters();
}

Runtime::~Runtime() {
  for (const Block block : scratch_) {
    ReportScratch(GPUREC_SCRATCH_FREE, block.bytes, [&] { arena_.Release(block); });
  }
  arena_.Release(counters_);
}

Block Runtime::Upload(std::span<const float> values) {
  const Block block = arena_.Reserve(static_cast<uint32_t>(values.size_bytes()));
  {
    GPUREC_STREAM_ZONE(transfer_.zones.get(), GPUREC_VERBOSITY_COARSE, "upload");
    transfer_.queue->Write(block, values.data());
  }
  gpurec_list_submit(transfer_.zones.get());
  transfer_.Log(GPUREC_QUEUE_COPY, block.bytes);
  compute_.WaitFor(transfer_);
  return block;
}

void Runtime::Run(Block from, Block to) {
  {
    GPUREC_STREAM_ZONE(compute_.zones.get(), GPUREC_VERBOSITY_COARSE, "embed");
    compute_.queue->Launch({.from = from, .to = to, .counters = counters_});
  }
  gpurec_list_submit(compute_.zones.get());
  compute_.Log(GPUREC_QUEUE_DISPATCH);
}

std::vector<float> Runtime::Download(Block block) {
  GPUREC_ZONE("wait for the reply");
  std::vector<float> values(block.bytes / sizeof(float));
  transfer_.WaitFor(compute_);
  {
    GPUREC_STREAM_ZONE(transfer_.zones.get(), GPUREC_VERBOSITY_COARSE, "download");
    transfer_.queue->Read(block, values.data());
  }
  gpurec_list_submit(transfer_.zones.get());
  transfer_.Log(GPUREC_QUEUE_COPY, block.bytes);
  transfer_.queue->Finish();

  // All has run, so these do not wait.
  gpurec_stream_collect(transfer_.stream.get(), GPUREC_WAIT);
  gpurec_stream_collect(compute_.stream.get(), GPUREC_WAIT);
  gpurec_events_flush(GPUREC_QUEUE_EVENTS);
  return values;
}

CommandBuffer Runtime::Record(const std::string& name, Block block, int layers) {
  GPUREC_ZONE("record");
  const Block scratch = Scratch(block.bytes);
  CommandBuffer commands;
  commands.name = name;
  for (int layer = 0; layer < layers; ++layer) {
    commands.dispatches.push_back({.from = block, .to = scratch, .counters = counters_});
    commands.dispatches.push_back({.from = scratch, .to = block, .counters = counters_});
  }
  commands.zones =
      gpurec::MakeList(compute_.stream, info_.has_graphs ? GPUREC_LIST_GRAPH : GPUREC_LIST_DIRECT);
  commands.graph = compute_.queue->Capture([&] { Enqueue(commands); });
  return commands;
}

void Runtime::Enqueue(const CommandBuffer& commands) const {
  gpurec_list* zones = commands.zones.get();
  GPUREC_STREAM_ZONE_NAMED(zones, GPUREC_VERBOSITY_COARSE, commands.name.c_str());
  for (size_t layer = 0; layer < commands.dispatches.size() / 2; ++layer) {
    GPUREC_STREAM_ZONE_NAMED(zones, GPUREC_VERBOSITY_FINE,
                             ("layer " + std::to_string(layer)).c_str());
    compute_.queue->Launch(commands.dispatches[2 * layer]);
    compute_.queue->Launch(commands.dispatches[(2 * layer) + 1]);
  }
}

void Runtime::Replay(const CommandBuffer& commands) {
  GPUREC_ZONE("replay");
  if (commands.graph != nullptr) {
    gpurec_list_prepare(commands.zones.get(), commands.graph);
    compute_.queue->LaunchGraph(commands.graph);
  } else {
    Enqueue(commands);
  }
  gpurec_list_submit(commands.zones.get());
  compute_.Log(GPUREC_QUEUE_DISPATCH);
}

Block Runtime::Scratch(uint32_t bytes) {
  if (scratch_.empty() || scratch_.back().bytes < bytes) {
    ReportScratch(GPUREC_SCRATCH_ALLOC, bytes, [&] { scratch_.push_back(arena_.Reserve(bytes)); });
  }
  return {.offset = scratch_.back().offset, .bytes = bytes};
}

void Runtime::ReportScratch(gpurec_scratch_op op, uint32_t bytes,
                            const std::function<void()>& work) const {
  auto scratch = gpurec::Sized<gpurec_scratch>();
  scratch.op = op;
  scratch.gpu = gpu_;
  scratch.stream = gpurec_stream_number(compute_.stream.get());
  scratch.bytes = bytes;
  gpurec_scratch_begin(&scratch);
  work();
  gpurec_scratch_end(&scratch);
}

void Runtime::ReportCounters() {
  std::vector<uint32_t> counts(counted_lines_.size());
  compute_.queue->Read(counters_, counts.data());
  ResetCounters();
  for (size_t index = 0; index < counts.size(); ++index) {
    gpurec_count_line(gpu_, info_.architecture.c_str(), &counted_lines_[index], counts[index]);
  }
}

void Runtime::ResetCounters() {
  const std::vector<uint32_t> zeros(counted_lines_.size());
  compute_.queue->Write(counters_, zeros.data());
  compute_.queue->Finish();
}
