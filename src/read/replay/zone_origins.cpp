#include "read/replay/zone_origins.h"

#include <algorithm>

namespace gpurec::model {
namespace {

constexpr size_t kMostThreadsDated = size_t{1} << 16;
constexpr size_t kMostPlaces = size_t{1} << 17;
constexpr size_t kMostPlacesWithAnAllowance = size_t{1} << 12;

// Those that leave no row. A full ring does not say which kind of zone it dropped.
bool DropsZones(event::LossKind kind) {
  using enum event::LossKind;
  return kind == kZoneRingFull || kind == kEventPoolFull || kind == kDeviceFailed ||
         kind == kOutOfMemory || kind == kRingDamaged;
}

}  // namespace

void ZoneOrigins::SelectThread(uint32_t thread) {
  if (thread == selected_) return;
  if (other_threads_.size() == kMostThreadsDated) other_threads_.clear();
  if (thread_.last != Time() || thread_.next) other_threads_[selected_] = std::move(thread_);
  selected_ = thread;
  const auto found = other_threads_.find(thread);
  thread_ = found != other_threads_.end() ? std::move(found->second) : Thread();
}

void ZoneOrigins::Begin(const event::GpuZoneBegin& begin, HostStack stack) {
  if (!context_.process().run->imported_from.empty()) return;
  has_stream_zones_ = true;
  Pending pending{.from = begin.time, .device = context_.FindDevice(begin.device).row};
  if (begin.time == Time()) {
    if (!thread_.next) thread_.next = std::make_shared<Time>(Time::max());
    pending.from = thread_.last;
    pending.until = thread_.next;
  }
  const auto parent = pending_.find(begin.parent);
  Site site = context_.FindSite(begin.site);
  site.on_stream = true;
  pending.nest = Extend(parent != pending_.end() ? parent->second.nest : NestOf(stack), site);
  pending_.insert_or_assign(begin.id, std::move(pending));
}

void ZoneOrigins::End(const event::GpuZoneBegin& begin, const event::GpuZoneEnd& end, Zone& row) {
  const auto node = pending_.extract(begin.id);
  if (!node) return;
  const Pending& pending = node.mapped();
  Time issued = pending.until ? *pending.until : pending.from;
  if (end.closed != Time() && begin.in_graph != 0) issued = end.closed;
  if (end.closed != Time() && begin.in_graph == 0) row.closed = context_.Shifted(end.closed);
  issued = end.state == OpState::kDone ? std::min(issued, end.start) : pending.from;
  row.issued = context_.Shifted(issued);
  row.issued_from = context_.Shifted(std::min(pending.from, issued));
  row.is_work = IsWork(pending.device);
  row.nest = pending.nest;
  row.frame = FrameOf(row.site);
}

void ZoneOrigins::Place(HostStack stack, Zone& row) {
  if (row.site.kind != event::SiteKind::kZone || !row.process->run->imported_from.empty()) return;
  row.nest = NestOf(stack);
  row.frame = FrameOf(row.site);
}

void ZoneOrigins::NoteLoss(const event::Loss& loss) {
  if (!has_stream_zones_ || has_backend_ || !DropsZones(loss.kind)) return;
  context_.builder().Add(Gap{.process = &context_.process(),
                             .start = context_.Shifted(loss.start),
                             .end = context_.Shifted(std::max(loss.start, loss.end)),
                             .kind = event::GapKind::kZonesLost});
}

std::optional<Time> ZoneOrigins::EarliestStart() const {
  const Allowance* allowance = context_.builder().allowance();
  if (allowance != nullptr && !allowance->awaits_zones) return std::nullopt;
  Time earliest = Time::max();
  for (const auto& [id, pending] : pending_) {
    if (IsWork(pending.device)) earliest = std::min(earliest, pending.from);
  }
  return earliest != Time::max() ? std::optional(earliest) : std::nullopt;
}

// Only a UUID shows that a GPU which the program named is none of a backend's.
bool ZoneOrigins::IsWork(const Device* device) const {
  return !has_backend_ ||
         (device != nullptr && device->api == event::Api::kUnknown && !device->uuid.empty());
}

const Path* ZoneOrigins::NestOf(HostStack stack) {
  const Path* nest = nullptr;
  for (const event::ZoneBegin& begin : stack) {
    const Site& site = context_.FindSite(begin.site);
    if (site.kind != event::SiteKind::kOperator) nest = Extend(nest, site);
  }
  return nest;
}

const Path* ZoneOrigins::FrameOf(const Site& site) {
  if (site.file == nullptr) return nullptr;
  return Extend(nullptr, {.function = site.function,
                          .file = site.file,
                          .line = site.line,
                          .kind = event::SiteKind::kFrame});
}

const Path* ZoneOrigins::Extend(const Path* outer, const Site& site) {
  Builder& builder = context_.builder();
  Paths& places = builder.catalog().zone_places;
  const size_t most = builder.allowance() != nullptr ? kMostPlacesWithAnAllowance : kMostPlaces;
  return places.all().size() < most ? places.Intern(outer, site) : places.Find(outer, site);
}

}  // namespace gpurec::model
