#include "analysis/parallel_job.h"

#include <algorithm>
#include <random>

namespace gpurec::testing {
namespace {

using namespace std::chrono_literals;
using analysis::Scaled;
using model::CommFunction;

constexpr uint32_t kRanksOnHost = 8;

// The ranks that must all have come for one call to end.
struct Partners {
  uint32_t first = 0;
  uint32_t stride = 0;
  uint32_t count = 0;

  bool operator==(const Partners&) const = default;
};

struct Task {
  const char* kernel = nullptr;
  Duration length{};
  Partners partners;
  model::Seat seat;
  std::vector<model::CommCall> calls;
  bool ends_step = false;
  Duration start{};
  Duration end{};
};

class Program {
 public:
  Program(const ParallelJob& job, uint32_t rank)
      : job_(job), rank_(rank), stage_(rank / job.tensor % job.pipeline) {
    for (uint32_t step = 0; step < job.steps; ++step) AddStep();
  }

  std::vector<Task> Take() && { return std::move(tasks_); }

 private:
  enum Ways : uint8_t { kSend = 1, kRecv = 2, kBoth = 3 };

  void AddStep() {
    const uint32_t ahead = std::min(job_.pipeline - stage_ - 1, job_.micro_batches);
    const uint32_t steady = job_.micro_batches - ahead;
    for (uint32_t batch = 0; batch < ahead; ++batch) {
      Pass(-1, kRecv);
      Compute("forward", 1ms);
      Pass(1, kSend);
    }
    if (steady > 0) Pass(-1, kRecv);
    for (uint32_t batch = 0; batch < steady; ++batch) {
      Compute("forward", 1ms);
      Pass(1, kBoth);
      Compute("backward", 2ms);
      Pass(-1, batch + 1 < steady ? kBoth : kSend);
    }
    for (uint32_t batch = 0; batch < ahead; ++batch) {
      Pass(1, kRecv);
      Compute("backward", 2ms);
      Pass(-1, kSend);
    }
    Reduce(1, job_.tensor * job_.pipeline, job_.data, 3ms, uint64_t{1} << 27);
    tasks_.push_back({.kernel = "optimizer", .length = 500us, .ends_step = true});
  }

  void Compute(const char* kernel, Duration length) {
    const double work = stage_ + 1 == job_.pipeline ? job_.last_stage : 1;
    tasks_.push_back({.kernel = kernel, .length = Scaled(length, work)});
    Reduce(2, 1, job_.tensor, 200us, uint64_t{1} << 24);
  }

  model::Seat SeatIn(uint64_t kind, uint32_t stride, uint32_t size) const {
    const uint32_t member = rank_ / stride % size;
    return {(kind << 32) + rank_ - (uint64_t{member} * stride), size, event::ToMaybe(member)};
  }

  void Reduce(uint64_t kind, uint32_t stride, uint32_t size, Duration length, uint64_t bytes) {
    if (size == 1) return;
    const model::Seat seat = SeatIn(kind, stride, size);
    tasks_.push_back({.kernel = "ncclDevKernel_AllReduce",
                      .length = length,
                      .partners = {static_cast<uint32_t>(seat.group), stride, size},
                      .seat = seat,
                      .calls = {{.bytes = bytes, .function = CommFunction::kAllReduce}}});
  }

  void Pass(int direction, Ways ways) {
    const uint32_t peer = stage_ + static_cast<uint32_t>(direction);
    if (peer >= job_.pipeline) return;
    Task& task = tasks_.emplace_back(
        Task{.kernel = "ncclDevKernel_SendRecv",
             .length = 100us,
             .partners = {direction > 0 ? rank_ : rank_ - job_.tensor, job_.tensor, 2},
             .seat = SeatIn(3, job_.tensor, job_.pipeline)});
    for (const auto& [way, function] :
         {std::pair(kSend, CommFunction::kSend), {kRecv, CommFunction::kRecv}}) {
      if ((ways & way) != 0) task.calls.push_back({1 << 21, event::ToMaybe(peer), function});
    }
  }

  const ParallelJob& job_;
  uint32_t rank_;
  uint32_t stage_;
  std::vector<Task> tasks_;
};

class Simulation {
 public:
  explicit Simulation(const ParallelJob& job) : job_(job), random_(job.seed) {
    for (uint32_t rank = 0; rank < job.ranks(); ++rank)
      ranks_.push_back({.tasks = Program(job, rank).Take(), .speed = About(0.01)});
    for (bool moved = true; std::exchange(moved, false);) {
      for (uint32_t rank = 0; rank < job.ranks(); ++rank) {
        while (Advance(rank)) moved = true;
      }
    }
  }

  void Play(Scene& scene) {
    Duration skew{};
    for (uint32_t rank = 0; rank < job_.ranks(); ++rank) {
      if (rank % kRanksOnHost == 0) skew = Scaled(1s, About(1));
      if (rank == job_.missing) continue;
      scene.OnRank(rank, "host" + std::to_string(rank / kRanksOnHost), job_.ranks());
      std::map<std::pair<uint64_t, event::Lane>, uint64_t> sequences;
      scene.Step(skew);
      for (const Task& task : ranks_[rank].tasks) {
        const Duration start = task.start + skew;
        model::GpuOp& op = scene.Kernel(task.kernel, start - 5us, start, task.end + skew);
        op.has_collectives = !task.calls.empty();
        const model::GpuOp kernel = op;
        for (const model::CommCall& call : task.calls)
          scene.Collective(kernel, task.seat, call, ++sequences[{task.seat.group, call.lane()}]);
        if (task.ends_step) scene.Step(task.end + skew - 1us);
      }
    }
  }

 private:
  struct Rank {
    std::vector<Task> tasks;
    double speed = 1;
    size_t next = 0;
    Duration free{};

    void Run(Duration start, Duration end) {
      tasks[next].start = start;
      tasks[next++].end = end;
      free = end + 2us;
    }
  };

  double About(double spread) {
    return std::uniform_real_distribution(1 - spread, 1 + spread)(random_);
  }

  bool Advance(uint32_t number) {
    Rank& rank = ranks_[number];
    if (rank.next == rank.tasks.size()) return false;
    const Task& task = rank.tasks[rank.next];
    if (!task.calls.empty()) return Meet(task.partners, task.length);
    const Duration length = Scaled(task.length, rank.speed * About(0.05));
    const Duration extra = number == job_.slow_rank ? Scaled(length, job_.slower) : Duration();
    rank.Run(job_.on_host ? rank.free + extra : rank.free, rank.free + extra + length);
    return true;
  }

  bool Meet(Partners partners, Duration length) {
    Duration last{};
    for (uint32_t member = 0; member < partners.count; ++member) {
      const uint32_t number = partners.first + (member * partners.stride);
      const Rank& rank = ranks_[number];
      if (rank.next == rank.tasks.size() || rank.tasks[rank.next].partners != partners)
        return false;
      last = std::max(last, rank.free);
      if (number == job_.slow_link) length *= 4;
    }
    last += Scaled(length, About(0.1));
    for (uint32_t member = 0; member < partners.count; ++member) {
      Rank& rank = ranks_[partners.first + (member * partners.stride)];
      rank.Run(rank.free, last + Scaled(2us, About(1)));
    }
    return true;
  }

  const ParallelJob& job_;
  std::mt19937 random_;
  std::vector<Rank> ranks_;
};

}  // namespace

ParallelJob ParallelJob::Planted(uint32_t seed, uint32_t data) {
  std::mt19937 random(seed);
  ParallelJob job{.data = data, .seed = seed, .on_host = seed % 2 == 1};
  job.slow_rank = random() % job.ranks();
  job.slower = std::uniform_real_distribution(0.1, 0.5)(random);
  return job;
}

void ParallelJob::Play(Scene& scene) const { Simulation(*this).Play(scene); }

}  // namespace gpurec::testing
