#include "record/collector/checkpoint.h"

#include <algorithm>
#include <set>
#include <utility>

namespace gpurec::collector {

void Checkpoint::operator()(const format::Strand& strand) {
  open_.zones.Select(thread_ = strand.thread);
  collectives_.Select(thread_);
}

// Those of a launch that reports nothing are let go of now and then.
void Checkpoint::operator()(const event::Collective& collective) {
  constexpr uint64_t kBetweenSweeps = 4096;
  collectives_.Add(collective);
  collectives_.TakeLoose();
  if (++collective_events_ % kBetweenSweeps == 0)
    collectives_.KeepTied([this](event::LaunchId id) { return work_.Find(id) != nullptr; });
}

// These ignore what is past the limits or not defined, so that a wild ring cannot grow the tables
// for ever.
void Checkpoint::operator()(const event::Device& device) {
  if (devices_.size() < event::Device::kMaxCount) devices_[device.id] = device;
}

void Checkpoint::operator()(const event::Note& note) {
  if (names_.Find(note.text) != nullptr) notes_[note.text] = note;
}

void Checkpoint::operator()(const event::ClockError& error) {
  if (devices_.contains(error.device)) clock_errors_[error.device] = error;
}

void Checkpoint::operator()(const event::Site& site) {
  if (sites_.size() < event::Site::kMaxCount) sites_[site.id] = site;
}

void Checkpoint::operator()(const event::Symbol& symbol) {
  if (!sites_.contains(symbol.site) || symbol.inlined >= event::Symbol::kMaxInlined) return;
  symbols_[{symbol.site, symbol.inlined}] = {.line = symbol.line,
                                             .function = std::string(symbol.function),
                                             .file = std::string(symbol.file)};
}

void Checkpoint::operator()(const event::Path& path) {
  if (paths_.size() < event::Path::kMaxCount) paths_[path.id] = path;
}

void Checkpoint::operator()(const event::Label& label) {
  if (labels_.size() < event::Label::kMaxCount) labels_[{label.thread, label.stream}] = label;
}

void Checkpoint::operator()(const event::Pool& pool) {
  if (pools_.size() < event::Pool::kMaxCount) pools_[pool.id] = pool;
}

void Checkpoint::operator()(const event::Kernel& kernel) {
  const format::PendingLaunch* pending = work_.Match(kernel);
  if (collectives_.has_tied()) collectives_.Take(kernel);
  const auto index = static_cast<size_t>(kernel.name);
  if (kernel.state != event::OpState::kDone || kernel.end < kernel.start ||
      index > event::Name::kMaxCount) {
    return;
  }
  if (index >= recent_totals_.size()) recent_totals_.resize(index + 1);
  const uint64_t weight = pending != nullptr ? std::max<uint64_t>(pending->launch.weight, 1) : 1;
  recent_totals_[index].count += weight;
  recent_totals_[index].ns +=
      weight * (format::ToNumber(kernel.end) - format::ToNumber(kernel.start));
}

void Checkpoint::operator()(const event::Gap& gap) {
  gap_ = gap.end == Time() ? std::optional(gap) : std::nullopt;
}

void Checkpoint::operator()(const event::KernelTotal& total) {
  if (totals_.size() < event::Name::kMaxCount) {
    totals_[std::string(total.name)] = {.count = total.count, .ns = total.total_ns};
  }
}

void Checkpoint::operator()(const event::Sighting& sighting) {
  if (sighting.parent_pid == 0) program_ = sighting;
}

void Checkpoint::operator()(const event::Omission& omission) {
  if (omission.kind == event::LossKind::kWorkOmitted) work_omitted_ = omission.count;
  if (omission.kind == event::LossKind::kAllocationsOmitted) allocations_.Omit(omission.count);
}

void Checkpoint::MoveTotalsTo(Checkpoint& run) {
  uint32_t id = 0;
  for (const Total& recent : std::exchange(recent_totals_, {})) {
    const std::string* name = names_.Find(event::NameId{id++});
    if (recent.count == 0 || name == nullptr || run.totals_.size() == event::Name::kMaxCount)
      continue;
    Total& total = run.totals_[*name];
    Accumulate(total.count, recent.count);
    Accumulate(total.ns, recent.ns);
  }
}

std::vector<event::Collective> Checkpoint::OpenCollectives() const {
  std::vector<event::Collective> open = collectives_.Restate();
  std::erase_if(open, [&](const event::Collective& each) {
    return each.stage == event::Collective::Stage::kTied && work_.Find(each.launch) == nullptr;
  });
  return open;
}

void Checkpoint::RestateWork(format::Encoder& encoder,
                             const std::function<void()>& make_room) const {
  const auto add_launch = [&](format::PendingLaunch pending) {
    if (pending.launch.ops != event::Launch::kUncounted) pending.launch.ops -= pending.received;
    encoder.Add(format::Strand{.thread = pending.thread});
    encoder.Add(pending.launch);
  };
  std::set<event::LaunchId> being_made;
  for (const format::OpenCall& open : work_.calls()) being_made.insert(open.launch);
  for (const format::PendingLaunch& pending : work_.Launches()) {
    if (being_made.contains(pending.launch.id)) continue;
    add_launch(pending);
    encoder.Add(event::CallEnd{.time = pending.launch.time, .outcome = event::Outcome::kEarlier});
    make_room();
  }
  // The end of a launch's call may yet say that nothing will report back, so the two stay one.
  for (const format::OpenCall& open : work_.calls()) {
    if (const format::PendingLaunch* pending = work_.Find(open.launch)) {
      add_launch(*pending);
    } else {
      encoder.Add(format::Strand{.thread = open.thread});
      encoder.Add(open.call);
    }
  }
}

void Checkpoint::Restate(format::Encoder& encoder, const std::function<void()>& flush) const {
  const auto make_room = [&] {
    if (encoder.IsFull()) flush();
  };
  const auto add = [&](const auto& event) {
    encoder.Add(event);
    make_room();
  };
  const auto add_if_set = [&](const auto& maybe) {
    if (maybe) encoder.Add(*maybe);
  };

  for (const event::Name& name : names_.List()) add(name);
  add_if_set(run_);
  add_if_set(wall_clock_);
  add_if_set(program_);
  add_if_set(process_);
  add_if_set(gap_);
  for (const auto& [name, total] : totals_) add(event::KernelTotal{total.count, total.ns, name});
  for (const auto& [id, device] : devices_) encoder.Add(device);
  for (const auto& [id, error] : clock_errors_) encoder.Add(error);
  for (const auto& [text, note] : notes_) add(note);
  for (const auto& [id, site] : sites_) add(site);
  for (const auto& [key, kept] : symbols_) {
    add(event::Symbol{key.first, key.second, kept.line, kept.function, kept.file});
  }
  for (const auto& [id, path] : paths_) add(path);
  for (const auto& [key, label] : labels_) add(label);
  for (const auto& [id, pool] : pools_) add(pool);
  std::ranges::for_each(allocations_.Sorted(), add);
  const auto add_scope = [&](const auto& begin) {
    encoder.Add(begin);
    for (const std::string& id : open_.requests.Of(begin.id))
      encoder.Add(event::ZoneRequest{begin.id, id});
  };
  open_.ranges.ForEach([&](const event::RangeBegin& begin) {
    add_scope(begin);
    make_room();
  });
  for (const auto& [kind, loss] : losses_) encoder.Add(loss);
  for (const event::Omission omission :
       {event::Omission{allocations_.omitted(), event::LossKind::kAllocationsOmitted},
        event::Omission{work_omitted_, event::LossKind::kWorkOmitted}}) {
    if (omission.count > 0) encoder.Add(omission);
  }

  RestateWork(encoder, make_room);
  std::ranges::for_each(OpenCollectives(), add);
  open_.gpu_zones.ForEach([&](const format::OpenGpuZone& open) {
    encoder.Add(format::Strand{.thread = open.thread});
    add(open.begin);
  });
  open_.zones.ForEach([&](uint32_t thread, const format::OpenZones::Stack& stack) {
    encoder.Add(format::Strand{.thread = thread});
    std::ranges::for_each(stack, add_scope);
    make_room();
  });
  add_if_set(end_);
}

uint64_t Checkpoint::Lost(event::LossKind kind) const {
  const auto found = losses_.find(kind);
  return found != losses_.end() ? found->second.total : 0;
}

}  // namespace gpurec::collector
