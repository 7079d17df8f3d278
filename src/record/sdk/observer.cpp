#include "record/sdk/observer.h"

#include <dlfcn.h>

#include <algorithm>
#include <ranges>

#include "record/sdk/state.h"
#include "record/sources/common/per_thread.h"

namespace gpurec::sdk::observer {

constinit Wants wants{};

namespace {

// A thread holds one gate while it is in the observer, and a change of observer holds them all. So
// threads seldom meet, and the change waits for the calls that are under way.
struct alignas(64) Gate {
  std::mutex mutex;
};
constinit std::array<Gate, 16> gates;

// Written under State::mutex and every gate, so either is enough to read it.
constinit gpurec_observer current{};

// A zone or range whose begin was observed.
struct Begun {
  void End() {
    if (end != nullptr) end(&scope);
  }

  event::ZoneId id{};
  void (*end)(gpurec_observed_scope*) = nullptr;
  gpurec_observed_scope scope{};
};

struct ObservedThread {
  static inline constinit std::atomic<size_t> made = 0;

  Gate& gate = gates[made++ % gates.size()];
  size_t depth = 0;
  std::array<Begun, recorder::ThreadRecorder::kMaxZoneDepth> zones;
};

// Made with the first observer, and never destroyed.
struct Observed {
  sources::PerThread<ObservedThread> threads;
  std::unordered_map<gpurec_zone, Begun> ranges;  // Under State::mutex.
  std::atomic<size_t> open_ranges = 0;
};
constinit std::atomic<Observed*> observed = nullptr;

// Throws std::bad_alloc.
const gpurec_site* LastingSite(event::SiteId id) {
  static constinit std::array<std::atomic<const gpurec_site*>, event::Site::kMaxCount + 1> sites{};
  static constinit std::atomic<uint32_t> count = 0;
  std::atomic<const gpurec_site*>& slot = sites.at(static_cast<size_t>(id));
  const gpurec_site* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return known;
  const recorder::SiteText text = ProcessRecorder::Get().Describe(id);
  // NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): Describe's texts end in a zero.
  auto site = std::make_unique<gpurec_site>(
      gpurec_site GPUREC_SITE(text.name.data(), text.function.data(), text.file.data(), text.line));
  // NOLINTEND(bugprone-suspicious-stringview-data-usage)
  site->id = ++count;
  return slot.compare_exchange_strong(known, site.get()) ? site.release() : known;
}

// Calls `tell(site)`, or counts that there was no memory to.
template <class Tell>
void WithSite(event::SiteId id, Tell tell) noexcept {
  try {
    tell(LastingSite(id));
  } catch (const std::exception&) {
    ProcessRecorder::Get().Lose(event::LossKind::kOutOfMemory, 1);
  }
}

// Likewise `tell(site, thread)`, inside this thread's gate.
template <class Tell>
void InGate(event::SiteId id, Tell tell) noexcept {
  WithSite(id, [&](const gpurec_site* site) {
    ObservedThread& thread = observed.load()->threads.Get();
    const std::scoped_lock lock(thread.gate.mutex);
    tell(site, thread);
  });
}

// The handle is never closed.
void KeepLibraryOf(void (*function)(gpurec_observed_scope*)) {
  Dl_info info{};
  if (function == nullptr || dladdr(reinterpret_cast<void*>(function), &info) == 0) return;
  if (dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) == nullptr) dlerror();  // It is the program.
}

// Under State::mutex. Throws std::bad_alloc.
void Replace(const gpurec_observer& next) {
  if (observed == nullptr) {
    observed = new Observed();
    // The threads that were inside are not in the child.
    pthread_atfork(nullptr, nullptr, [] { new (&gates) decltype(gates)(); });
  }
  for (Gate& gate : gates) gate.mutex.lock();
  current = next;
  for (Gate& gate : gates) gate.mutex.unlock();
  wants.gpu_zones = next.zone != nullptr;
  wants.ranges = next.range_begin != nullptr;
  wants.points = next.mark != nullptr || next.step != nullptr || next.counter != nullptr;
}

}  // namespace

bool IsPresent() noexcept { return current.size != 0; }

unsigned Switches() noexcept { return current.host_begin != nullptr ? kSwitchHostZones : 0; }

void TellGpuZone(gpurec_observed_zone zone, event::SiteId site) noexcept {
  if (current.zone == nullptr) return;
  WithSite(site, [&](const gpurec_site* lasting) {
    zone.size = sizeof(zone);
    zone.site = lasting;
    zone.now_ns = ToNs(Now());
    current.zone(current.self, &zone);
  });
}

void TellAlloc(const char* pool, const void* pointer, uint64_t bytes) noexcept {
  if (current.alloc != nullptr) current.alloc(current.self, pool, pointer, bytes);
}

void TellFree(const char* pool, const void* pointer) noexcept {
  if (current.free != nullptr) current.free(current.self, pool, pointer);
}

void TellRangeBegin(gpurec_zone range, event::SiteId site) noexcept {
  // Every range that was dropped has the same id, so its end could not be told from another's.
  if (!wants.ranges || range == UINT64_MAX) return;
  WithSite(site, [&](const gpurec_site* lasting) {
    const std::scoped_lock lock(State::Get().mutex);
    if (current.range_begin == nullptr) return;
    Observed& all = *observed;
    Begun& begun = all.ranges[range] = {.end = current.range_end};
    all.open_ranges = all.ranges.size();
    current.range_begin(current.self, lasting, &begun.scope);
  });
}

void TellRangeEnd(gpurec_zone range) noexcept {
  Observed* all = observed;
  if (all == nullptr || all->open_ranges == 0) return;
  const std::scoped_lock lock(State::Get().mutex);
  if (const auto node = all->ranges.extract(range)) node.mapped().End();
  all->open_ranges = all->ranges.size();
}

void Tell(const event::Mark& mark) noexcept {
  if (!wants.points) return;
  InGate(mark.site, [&](const gpurec_site* site, const ObservedThread& /*thread*/) {
    const auto tell = mark.kind == event::MarkKind::kStep ? current.step : current.mark;
    if (tell != nullptr) tell(current.self, site);
  });
}

void Tell(const event::CounterValue& counter) noexcept {
  if (!wants.points) return;
  InGate(counter.site, [&](const gpurec_site* site, const ObservedThread& /*thread*/) {
    if (current.counter != nullptr) current.counter(current.self, site, counter.value);
  });
}

bool TellHostBegin(event::ZoneId zone, event::SiteId site) noexcept {
  bool told = false;
  if ((GPUREC_SWITCHES & kSwitchHostZones) == 0) return told;
  InGate(site, [&](const gpurec_site* lasting, ObservedThread& thread) {
    if (current.host_begin == nullptr || thread.depth == thread.zones.size()) return;
    Begun& begun = thread.zones[thread.depth++] = {.id = zone, .end = current.host_end};
    current.host_begin(current.self, lasting, &begun.scope);
    told = true;
  });
  return told;
}

void TellHostEnds(recorder::ThreadRecorder& thread) noexcept {
  Observed* all = observed;
  ObservedThread* own = all != nullptr ? all->threads.Find() : nullptr;
  while (own != nullptr && own->depth > 0) {
    Begun& innermost = own->zones[own->depth - 1];
    const auto is_it = [&](const recorder::OpenZone& zone) {
      return zone.id == innermost.id && !zone.over();
    };
    if (std::ranges::any_of(thread.zones() | std::views::reverse, is_it)) return;
    --own->depth;
    innermost.End();
  }
}

}  // namespace gpurec::sdk::observer

using namespace gpurec::sdk;

gpurec_status gpurec_observe(const gpurec_observer* observer) {
  return Catching([&] {
    const gpurec_observer next = observer != nullptr ? Load(observer) : gpurec_observer{};
    observer::KeepLibraryOf(next.host_end);
    observer::KeepLibraryOf(next.range_end);
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    observer::Replace(next);
    state.Publish();
    return GPUREC_OK;
  });
}

int64_t gpurec_observed_now() { return gpurec::ToNs(Now()); }
