#include "analysis/fleet/digest_coding.h"

#include <zlib.h>

#include <cstring>
#include <unordered_map>

#include "base/error.h"

namespace gpurec::analysis {
namespace {

// Raise the number with any change to what is carried.
constexpr std::string_view kDigestMagic = "gpurec digest 8 " GPUREC_VERSION "\n";

// NOLINTBEGIN(misc-no-recursion): as deep as a path, which is bounded.

// ---- What travels of each struct. `io` writes or reads each member that it is given.

void Carry(auto& io, model::Name& r) { io(r.text); }
void Carry(auto& io, model::Site& r) { io(r.name, r.function, r.file, r.detail, r.line, r.kind); }
void Carry(auto& io, model::Path& r) { io(r.outer, r.site); }
void Carry(auto& io, model::Ending& r) { io(r.kind, r.code); }
void Carry(auto& io, model::UntracedProcess& r) { io(r.run, r.pid, r.command); }
void Carry(auto& io, model::EarlierKernel& r) { io(r.name, r.count, r.total); }
void Carry(auto& io, model::Loss& r) { io(r.process, r.kind, r.count, r.start, r.end); }
void Carry(auto& io, model::Note& r) { io(r.run, r.process, r.text, r.kind); }
void Carry(auto& io, model::Device& r) {
  io(r.host, r.api, r.ordinal, r.name, r.memory_bytes_per_s);
}

void Carry(auto& io, model::Run& r) {
  io(r.identity, r.path, r.host, r.command, r.imported_from, r.start, r.end, r.ending, r.closed,
     r.damaged_bytes, r.kept_from);
}

void Carry(auto& io, model::Process& r) {
  io(r.run, r.pid, r.rank, r.world_size, r.command, r.ending, r.complete);
}

void Carry(auto& io, Bucket& r) {
  io(r.name, r.stack, r.zones, r.charge, r.pass, r.sampled, r.inherited, r.captured, r.in_graph,
     r.pageable, r.is_copy, r.direction, r.work_class);
}

void Carry(auto& io, Entry& r) {
  io(r.bucket, r.count, r.total, r.longest, r.longest_start, r.critical);
}
void Carry(auto& io, BusyTimes& r) { io(r.busy, r.compute, r.comm, r.compute_or_comm); }
void Carry(auto& io, TimeSpent& r) { io(r.times, r.entries, r.replayed.drift); }
void Carry(auto& io, Excess& r) { io(r.bucket, r.time); }
void Carry(auto& io, model::Seat& r) { io(r.group, r.size, r.member); }
void Carry(auto& io, model::CommCall& r) { io(r.bytes, r.peer, r.function, r.datatype); }
void Carry(auto& io, Traffic& r) { io(r.seat, r.function, r.count, r.bytes); }
void Carry(auto& io, Communication& r) { io(r.series, r.untimed, r.left_out); }
void Carry(auto& io, Roll::Sighting& r) { io(r.process, r.stack); }
void Carry(auto& io, Roll& r) { io(r.arrivals, r.memberships, r.sightings); }
template <class First, class Second>
void Carry(auto& io, std::pair<First, Second>& r) {
  io(r.first, r.second);
}
void Carry(auto& io, Step& r) {
  io(r.number, r.start, r.end, r.busy, r.ops, r.request, r.kind, r.steady);
}
void Carry(auto& io, StepBins::Bin& r) { io(r.total, r.steps); }
void Carry(auto& io, StepBins& r) { io(r.width, r.bins); }
void Carry(auto& io, Untimed& r) { io(r.name, r.kind, r.state, r.count); }
void Carry(auto& io, Share& r) {
  io(r.count, r.total, r.inherited, r.from_forward, r.captured, r.uncertain);
}
void Carry(auto& io, RecorderCost& r) {
  io(r.time, r.share, r.unsampled_share, r.budget, r.setup, r.raised);
}

void Carry(auto& io, IdleTimes& r) {
  for (const IdleCause& cause : kIdleCauses) io(r.*cause.time);
}

void Carry(auto& io, Utilization& r) {
  for (std::optional<double>& mean : r.means) io(mean);
  io(r.flops_per_step, r.flops_per_s, r.flops_utilization);
}

void Carry(auto& io, Part& r) {
  io(r.start, r.end, r.kernel, r.sequence, r.bytes, r.function, r.sharers, r.has_other_peers);
}

void Carry(auto& io, Series& r) {
  io(r.key.seat, r.key.lane, r.key.counted, r.count, r.one_way, r.stride, r.parts);
}

void Carry(auto& io, Arrival& r) {
  io(r.process, r.seat, r.call, r.sequence, r.called, r.stack, r.pending, r.waited);
}

void Carry(auto& io, model::Membership& r) {
  std::vector<std::pair<event::Lane, uint64_t>> reached(r.reached.begin(), r.reached.end());
  io(r.process, r.seat, reached);
  r.reached = {reached.begin(), reached.end()};
}

void Carry(auto& io, Steps& r) {
  io(r.source, r.name, r.count, r.warm_up, r.steady_count, r.timed_count, r.median, r.p99,
     r.steady_start, r.steady_end, r.slowest, r.slowest_excess, r.sampled, r.steady_time,
     r.last_launch, r.micro_batches, r.requests, r.decode, r.prefill_median);
}

void Carry(auto& io, Finding& r) {
  io(r.id, r.kind, r.cost, r.share, r.text, r.origin, r.remedy, r.start, r.end, r.gain, r.saving);
}

void Carry(auto& io, Totals& r) {
  io(r.name, r.count, r.total, r.longest, r.bytes, r.work_class, r.error, r.gpu_time,
     r.is_operator);
}

void Carry(auto& io, DeviceSummary& r) {
  io(r.device, r.process, r.rank, r.kernels, r.kernel_time, r.of_zones, r.zones, r.start, r.span,
     r.times, r.idle, r.untimed, r.busy_error, r.exact, r.exact_causes, r.steps, r.steady,
     r.warm_up, r.communication, r.use, r.findings);
}

void Carry(auto& io, Summary& r) {
  io(r.devices, r.hosts, r.kernels, r.transfers, r.calls, r.host_zones, r.gpu_zones, r.untimed,
     r.unsampled, r.estimated, r.recorder_cost, r.all_work, r.with_origin, r.why_empty,
     r.knows_idle, r.mostly_set_aside, r.narrowed, r.roll);
}

void Carry(auto& io, DigestParts& r) {
  model::Catalog& catalog = r.catalog;
  io.Table(catalog.runs);
  io.Table(catalog.processes);
  io(catalog.untraced, catalog.earlier_kernels, catalog.losses, catalog.notes, r.summary, r.bins);
}

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Duration>;

template <class T>
concept Sequence = requires(T rows) { rows.emplace_back(); };

uint32_t ChecksumOf(ByteView bytes) {
  return static_cast<uint32_t>(crc32_z(0, bytes.data(), bytes.size()));
}

// A pointer is the number of what it points to, from 1, and is followed by that the first time.
void Carry(auto& coder, JobClock::Offset& row) { coder(row.path, row.offset); }

class DigestWriter {
 public:
  void operator()(auto&... values) { (Put(values), ...); }

  // Rows that others point to, all of them and in order.
  template <class Row>
  void Table(const std::deque<Row>& rows) {
    Put(uint64_t{rows.size()});
    for (const Row& row : rows) Put(&row);
  }

  Bytes Take() && {
    Put(ChecksumOf(bytes_));
    return std::move(bytes_);
  }

 private:
  void Append(const void* data, size_t size) {
    bytes_.resize(bytes_.size() + size);
    std::memcpy(&bytes_[bytes_.size() - size], data, size);
  }

  void Put(Plain auto value) { Append(&value, sizeof(value)); }
  void Put(Time time) { Put(time.time_since_epoch()); }

  void Put(std::string& text) {
    Put(uint64_t{text.size()});
    if (!text.empty()) Append(text.data(), text.size());
  }

  template <class T>
  void Put(std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }

  template <class T>
  void Put(const T* row) {
    const auto [found, is_new] = numbers_.try_emplace(row, static_cast<uint32_t>(numbers_.size()));
    Put(found->second);
    if (!is_new || row == nullptr) return;
    T copy = *row;
    Carry(*this, copy);
  }

  template <class T>
    requires(std::is_class_v<T> && !Plain<T>)
  void Put(T& value) {
    if constexpr (Sequence<T>) {
      Put(uint64_t{value.size()});
      for (auto& row : value) Put(row);
    } else {
      Carry(*this, value);
    }
  }

  Bytes bytes_{kDigestMagic.begin(), kDigestMagic.end()};
  std::unordered_map<const void*, uint32_t> numbers_{{nullptr, 0}};
};

class DigestReader {
 public:
  DigestReader(ByteView bytes, model::Catalog& catalog, Buckets& buckets)
      : rest_(bytes), catalog_(catalog), buckets_(buckets) {}

  void operator()(auto&... values) { (Get(values), ...); }

  template <class Row>
  void Table(const std::deque<Row>& /*that which Keep adds to*/) {
    for (auto count = Get<uint64_t>(); count > 0; --count) Get<const Row*>();
  }

  void Shift(Duration shift) { shift_ = shift; }

 private:
  ByteView Take(uint64_t size) {
    if (size > rest_.size()) throw Error("a digest ends too soon");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  template <class T>
  T Get() {
    T value{};
    Get(value);
    return value;
  }

  void Get(Plain auto& value) { std::memcpy(&value, Take(sizeof(value)).data(), sizeof(value)); }

  // These two stand for no time.
  void Get(Time& time) {
    time = Time(Get<Duration>());
    if (time != Time() && time != Time::min()) time += shift_;
  }

  void Get(std::string& text) {
    const ByteView bytes = Take(Get<uint64_t>());
    text.assign(bytes.begin(), bytes.end());
  }

  template <class T>
  void Get(std::optional<T>& value) {
    if (Get<bool>()) value = Get<T>();
  }

  template <class T>
  void Get(const T*& row) {
    const auto number = Get<uint32_t>();
    if (number == rows_.size()) {
      rows_.emplace_back();
      const T* kept = Keep(Get<T>());
      rows_[number] = kept;
    }
    row = static_cast<const T*>(rows_.at(number));
  }

  template <class T>
    requires(std::is_class_v<T> && !Plain<T>)
  void Get(T& value) {
    if constexpr (Sequence<T>) {
      for (auto count = Get<uint64_t>(); count > 0; --count) Get(value.emplace_back());
    } else {
      Carry(*this, value);
    }
  }

  template <class Row>
  static const Row* Append(std::deque<Row>& table, Row row) {
    row.id = std::ssize(table) + 1;
    return &table.emplace_back(std::move(row));
  }

  const model::Run* Keep(model::Run row) {
    if (row.start) catalog_.starts.insert(*row.start);
    return Append(catalog_.runs, std::move(row));
  }
  const model::Device* Keep(model::Device row) { return Append(catalog_.devices, std::move(row)); }
  const model::Process* Keep(model::Process row) {
    return Append(catalog_.processes, std::move(row));
  }
  const model::Name* Keep(const model::Name& row) { return catalog_.names.Intern(row.text); }
  const model::Path* Keep(const model::Path& row) {
    return catalog_.paths.Intern(row.outer, row.site);
  }
  const Bucket* Keep(const Bucket& row) { return buckets_.Adopt(row, row.work_class); }

  ByteView rest_;
  model::Catalog& catalog_;
  Buckets& buckets_;
  Duration shift_{};
  std::vector<const void*> rows_{nullptr};
};
// NOLINTEND(misc-no-recursion)

// What lies between the magic and the checksum.
ByteView BodyOf(ByteView bytes) {
  uint32_t checksum = 0;
  if (bytes.size() < kDigestMagic.size() + sizeof(checksum) ||
      std::memcmp(bytes.data(), kDigestMagic.data(), kDigestMagic.size()) != 0) {
    throw Error("a digest is not from gpurec " GPUREC_VERSION
                "; install that same version on every worker");
  }
  const ByteView covered = bytes.first(bytes.size() - sizeof(checksum));
  std::memcpy(&checksum, &bytes[covered.size()], sizeof(checksum));
  if (checksum != ChecksumOf(covered)) throw Error("a digest was damaged on its way; try again");
  return covered.subspan(kDigestMagic.size());
}

}  // namespace

Bytes EncodeDigest(DigestParts parts) {
  DigestWriter writer;
  writer(parts.catalog.epoch, parts);
  return std::move(writer).Take();
}

void DecodeDigest(ByteView bytes, DigestParts parts, Buckets& buckets) {
  DigestReader reader(BodyOf(bytes), parts.catalog, buckets);
  std::optional<Duration> epoch;
  reader(epoch);
  if (epoch) reader.Shift(parts.catalog.ShiftFrom(*epoch));
  reader(parts);
}

Bytes EncodeJobClock(JobClock clock) {
  DigestWriter writer;
  writer(clock.epoch, clock.start, clock.offsets);
  return std::move(writer).Take();
}

JobClock DecodeJobClock(ByteView bytes) {
  JobClock clock;
  model::Catalog no_catalog;
  Buckets no_buckets({});
  if (!bytes.empty())
    DigestReader(BodyOf(bytes), no_catalog, no_buckets)(clock.epoch, clock.start, clock.offsets);
  return clock;
}

}  // namespace gpurec::analysis
