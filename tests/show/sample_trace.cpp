// Writes the trace of a made-up training job, for the viewer's tests and benchmark.
//
//   sample_trace FILE [steps=N] [ranks=N] [names=N] [slower=PERCENT] [mishaps=1]
//   sample_trace FOLDER per_host=N [slow_host=N] ...
//
// In a step, each rank waits for its data, copies it in, runs 240 kernels of `names` kinds and one
// all-reduce. With mishaps, names are markup, step 3 is slow, and the job has a loss, a pause, a
// failed allocation and scratch, and is killed with a kernel stuck.
//
// With per_host, each rank has a file in the folder and says that it is synthetic, and only the
// kernels of the slow host are slower.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <iostream>
#include <map>
#include <random>
#include <span>

#include "record/collector/trace_writer.h"

namespace gpurec {
namespace {

using namespace std::chrono_literals;
using namespace event;

constexpr const char* kMarkup = "</script><img src=x onerror=alert(1)><!--";
constexpr Time kStart = Time(100s);
constexpr DeviceId kDevice{1};
constexpr PoolId kPool{1};
constexpr StreamId kCompute{7};
constexpr StreamId kComm{9};
constexpr uint32_t kKernelsPerPass = 120;

using Settings = std::map<std::string, uint32_t>;

bool IsSlower(const Settings& settings, uint32_t rank) {
  const uint32_t per_host = settings.at("per_host");
  return per_host == 0 || rank / per_host == settings.at("slow_host");
}

class Rank {
 public:
  Rank(collector::TraceWriter& writer, const Settings& settings, uint32_t rank)
      : writer_(writer),
        rank_(rank),
        mishaps_(settings.at("mishaps") != 0),
        percent_(100 + (IsSlower(settings, rank) ? settings.at("slower") : 0)),
        late_(rank == 1 && settings.at("per_host") == 0),
        random_(rank + 1) {
    Select();
    const std::string suffix = mishaps_ ? kMarkup : "";
    writer_.Add(ProcessStart{.time = kStart,
                             .pid = 4000 + rank,
                             .rank = ToMaybe(rank),
                             .command = Intern("train.py" + suffix),
                             .world_size = settings.at("ranks")});
    writer_.Add(Device{.id = kDevice,
                       .name = Intern("Made-up GPU" + suffix),
                       .uuid = Intern("GPU-" + std::to_string(rank))});
    writer_.Add(Pool{.id = kPool,
                     .name = Intern("tensors" + suffix),
                     .device = kDevice,
                     .level = Level::kBacking,
                     .memory = Memory::kDevice});
    launch_ = Intern("cudaLaunchKernel");
    step_ = Define({.name = Intern("step"), .kind = SiteKind::kZone});
    in_step_ = Extend({}, step_);
    for (const char* pass : {"forward", "backward"}) {
      const SiteId site = Define({.name = Intern(pass + suffix), .kind = SiteKind::kZone});
      passes_.emplace_back(site, Extend(in_step_, site));
    }
    const PathId main = Frame({}, "main" + suffix, 90);
    for (uint32_t kind = 0; kind < settings.at("names"); ++kind) {
      const std::string padding(settings.at("names") > kKernelsPerPass ? 400 : 0, 'x');
      const std::string name = "kernel_" + std::to_string(kind) + padding;
      kernels_.emplace_back(Intern(mishaps_ && kind == 0 ? kMarkup : name),
                            Frame(main, "layer" + padding, 10 + kind));
      if (writer_.ChunkIsFull()) writer_.FinishChunk();
    }
  }

  // Up to the all-reduce. Returns when this rank joins it.
  Time Compute(uint32_t step) {
    Select();
    writer_.Add(ZoneBegin{.time = host_, .id = ZoneId{++serial_}, .site = step_});
    host_ += mishaps_ && step == 3 ? 20ms : 1ms + (late_ ? 1ms : 0ms);
    zones_ = in_step_;
    Transfer copy{.bytes = 4 * kMiB, .kind = OpKind::kCopy};
    Run(copy, Intern("Memcpy HtoD"), kCompute, 200us, {});
    writer_.Add(copy);
    for (const auto& [pass, zones] : passes_) {
      zones_ = zones;
      writer_.Add(ZoneBegin{.time = host_, .id = ZoneId{++serial_}, .site = pass});
      const AllocationId block{++serial_};
      writer_.Add(Alloc{.time = host_,
                        .id = block,
                        .address = serial_,
                        .bytes = 300 * kMiB,
                        .pool = kPool,
                        .origin = {.stack = kernels_.front().second}});
      for (uint32_t count = 0; count < kKernelsPerPass; ++count) {
        const size_t kind = launched_++ % kernels_.size();
        Kernel kernel{
            .grid_x = 132, .grid_y = 1, .grid_z = 1, .block_x = 256, .block_y = 1, .block_z = 1};
        Run(kernel, kernels_[kind].first, kCompute,
            Duration(5us + (static_cast<int>(kind % 6) * 9us)) * percent_ / 100,
            kernels_[kind].second);
        writer_.Add(kernel);
      }
      writer_.Add(Free{.time = host_, .id = block});
      writer_.Add(ZoneEnd{host_});
    }
    zones_ = in_step_;
    return device_;
  }

  void Reduce(Time last_to_join) {
    Select();
    Kernel kernel;
    Run(kernel, Intern("ncclDevKernel_AllReduce"), kComm, last_to_join - device_ + 400us, {});
    writer_.Add(kernel);
    writer_.Add(Call{.time = host_,
                     .call = Intern("cudaStreamSynchronize"),
                     .stream = kComm,
                     .origin = {.zones = zones_}});
    writer_.Add(CallEnd{.time = host_ = device_ + 5us, .outcome = Outcome::kOk});
    writer_.Add(ZoneEnd{host_});
    zones_ = {};
  }

  Time End() {
    Select();
    if (mishaps_) {
      writer_.Add(
          Loss{.start = host_, .end = host_ + 3ms, .total = 17, .kind = LossKind::kCallRingFull});
      writer_.Add(Gap{.start = host_ + 4ms, .end = host_ + 9ms, .kind = GapKind::kPaused});
      host_ += 10ms;
      writer_.Add(AllocFailure{.time = host_, .bytes = 900 * kMiB, .pool = kPool});
      writer_.Add(Scratch{.start = host_,
                          .end = host_ + 300us,
                          .bytes = 64 * kMiB,
                          .device = kDevice,
                          .stream = kCompute,
                          .op = ScratchOp::kAlloc});
      Kernel never;
      Run(never, Intern("stuck"), kCompute, {}, kernels_.front().second);
      host_ += 15ms;
    }
    writer_.Add(ProcessEnd{.time = host_, .ending = mishaps_ ? Ending::kAbrupt : Ending::kExit});
    return host_;
  }

 private:
  void Select() {
    writer_.Select(rank_ + 1);
    writer_.Add(format::Strand{.thread = 4000 + rank_});
  }

  NameId Intern(const std::string& text) {
    const auto [entry, fresh] = names_.try_emplace(text, static_cast<NameId>(names_.size() + 1));
    if (fresh) writer_.Add(Name{.id = entry->second, .text = text});
    return entry->second;
  }

  SiteId Define(Site site) {
    site.id = SiteId{++sites_};
    writer_.Add(site);
    return site.id;
  }

  PathId Frame(PathId outer, const std::string& function, uint32_t line) {
    const SiteId site = Define({.function = Intern(function),
                                .file = Intern("/src/train.py"),
                                .line = line,
                                .kind = SiteKind::kFrame});
    return Extend(outer, site);
  }

  PathId Extend(PathId outer, SiteId site) {
    writer_.Add(Path{.id = PathId{++paths_}, .outer = outer, .site = site});
    return PathId{paths_};
  }

  // Launches `op`, and fills it in for the caller to add.
  void Run(Op& op, NameId name, StreamId stream, Duration length, PathId stack) {
    op = {.launch = LaunchId{++launches_},
          .name = name,
          .device = kDevice,
          .stream = stream,
          .state = OpState::kDone};
    writer_.Add(Launch{.time = host_ += Jittered(6us),
                       .id = op.launch,
                       .call = launch_,
                       .name = name,
                       .device = kDevice,
                       .stream = stream,
                       .kind = OpKind::kKernel,
                       .ordering = Ordering::kInOrder,
                       .origin = {.zones = zones_, .stack = stack}});
    writer_.Add(CallEnd{.time = host_ += Jittered(4us), .outcome = Outcome::kOk});
    op.start = std::max(device_, host_) + Jittered(1us);
    op.end = device_ = op.start + Jittered(length);
  }

  Duration Jittered(Duration time) { return time + Duration(random_() % 500); }

  collector::TraceWriter& writer_;
  uint32_t rank_;
  bool mishaps_;
  int64_t percent_;
  bool late_;
  std::minstd_rand random_;
  std::map<std::string, NameId> names_;
  NameId launch_{};
  SiteId step_{};
  PathId in_step_{};
  PathId zones_{};
  std::vector<std::pair<SiteId, PathId>> passes_;
  std::vector<std::pair<NameId, PathId>> kernels_;
  uint32_t sites_ = 0;
  uint32_t paths_ = 0;
  uint64_t serial_ = 0;
  uint64_t launches_ = 0;
  size_t launched_ = 0;
  Time host_ = kStart;
  Time device_ = kStart;
};

struct Output {
  Output(const std::string& path, const std::string& host)
      : file(File::Open(path, O_RDWR | O_CREAT | O_TRUNC, 0644)) {
    RunStart start{.time = kStart, .id = std::hash<std::string>()(path)};
    if (!host.empty()) {
      writer.Add(Name{.id = start.host = NameId{1}, .text = host});
      writer.Add(Name{.id = start.command = NameId{2}, .text = "a synthetic job"});
    }
    writer.Add(start);
    writer.Add(Device{.id = kDevice});
  }

  template <class Event>
  void Store(const Event& event) {
    writer.Select(format::kRunItself);
    writer.Add(event);
    writer.FinishChunk();
    writer.Drain();
  }

  File file;
  collector::FileSink sink{file, 0};
  collector::TraceWriter writer{sink, {}};
};

void Write(const std::string& path, const Settings& settings) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  const uint32_t per_host = settings.at("per_host");
  std::deque<Output> outputs;
  std::deque<Rank> ranks;
  if (per_host == 0) outputs.emplace_back(path, "");
  for (uint32_t rank = 0; rank < settings.at("ranks"); ++rank) {
    if (per_host > 0) {
      outputs.emplace_back(fmt::format("{}/rank-{:05}.gpurec", path, rank),
                           fmt::format("synthetic-{}", rank / per_host));
    }
    ranks.emplace_back(outputs.back().writer, settings, rank);
  }
  Time now = kStart;
  for (uint32_t step = 1; step <= settings.at("steps"); ++step) {
    for (Rank& rank : ranks) now = std::max(now, rank.Compute(step));
    for (Rank& rank : ranks) rank.Reduce(now);
    for (Output& output : outputs) {
      output.Store(
          DeviceSample{.time = now, .device = kDevice, .power_mw = 300'000 + (step % 5 * 40'000)});
      output.writer.StartSegmentIfDue();
    }
  }
  for (Rank& rank : ranks) now = std::max(now, rank.End());
  for (Output& output : outputs) output.Store(RunEnd{now});
}

}  // namespace
}  // namespace gpurec

int main(int argc, char** argv) {
  try {
    const std::span<char*> words(argv, static_cast<size_t>(argc));
    if (argc < 2) throw std::runtime_error("name the file to write");
    gpurec::Settings settings{{"steps", 12},  {"ranks", 1},    {"names", 12},   {"slower", 0},
                              {"mishaps", 0}, {"per_host", 0}, {"slow_host", 0}};
    for (const std::string word : words.subspan(2)) {
      const size_t equals = word.find('=');
      settings.at(word.substr(0, equals)) =
          static_cast<uint32_t>(std::stoul(word.substr(equals + 1)));
    }
    gpurec::Write(words[1], settings);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "sample_trace: " << error.what() << '\n';
    return 1;
  }
}
