// Shows what a program tells gpurec's SDK live in Tracy. Compile it against your own Tracy, 0.11 or
// later, with the TRACY_* definitions that its client was built with, and keep one
// gpurec::TracyAdapter alive. Without TRACY_ENABLE it does nothing. docs/tracy.md is the guide.
#ifndef GPUREC_TRACY_HPP
#define GPUREC_TRACY_HPP

#include "gpurec/gpurec.hpp"

#ifdef TRACY_ENABLE

#include <pthread.h>
#include <tracy/Tracy.hpp>
#include <tracy/TracyC.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "gpurec/tracy/timeline.hpp"

namespace gpurec {
namespace tracy_detail {

// Tracy asks for a source location by its address at any later time, and a capture can hold 32,767.
// Half of those are left to the program's own zones. Threads: any.
class Places {
 public:
  static bool HasOwn(const gpurec_site& site) { return site.id < kCount; }

  const tracy::SourceLocationData* Of(const gpurec_site& site) {
    static constexpr tracy::SourceLocationData kShared{"(past the limit on names)", "", "", 0, 0};
    if (!HasOwn(site)) return &kShared;
    Place& place = places_[site.id];
    if (!place.filled.load(std::memory_order_acquire)) {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!place.filled) {
        const char* name = site.name != nullptr ? Fitted(site.name) : nullptr;
        place.data = {name, Fitted(site.function), Fitted(site.file), site.line, 0};
        place.filled = true;
      }
    }
    return &place.data;
  }

 private:
  static constexpr uint32_t kCount = 16384;

  struct Place {
    std::atomic<bool> filled{false};
    tracy::SourceLocationData data{};
  };

  std::mutex mutex_;
  std::array<Place, kCount> places_;
};

// All that Tracy has been told, and must be told again when another profiler connects.
// Ownership: one for the process, never destroyed, since Tracy outlives any adapter. Threads: any.
class Bridge {
 public:
  static Bridge& Get() {
    static auto* const bridge = new Bridge();
    return *bridge;
  }

  void Open(uint8_t first_context) {
    if (forked_) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    first_context_ = first_context;
    // Their frees may have gone unseen while there was no adapter.
    for (const auto& block : live_) TracyFreeN(block.first.second, block.first.first);
    live_.clear();
  }

  uint64_t skipped() const { return skipped_; }

  void OnGpuZone(const gpurec_observed_zone& zone) {
    if (!Follow()) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    Timeline* timeline = Find({Kind::kStream, zone.context}, zone.context_name);
    if (timeline == nullptr) return;
    timeline->CloseFrom(zone.depth);
    timeline->Begin(places_.Of(*zone.site), zone.depth, zone.start_ns, zone.end_ns);
    if (zone.last != 0) timeline->CloseFrom(0);
  }

  // Tracy's zones on threads must nest, so a range goes to the first free timeline of its own.
  void OnRangeBegin(const gpurec_site& site, gpurec_observed_scope& scope) {
    if (!Follow()) return;
    const int64_t now_ns = gpurec_observed_now();
    const std::lock_guard<std::mutex> lock(mutex_);
    for (uint64_t lane = 1; lane <= kRangeLanes; ++lane) {
      Timeline* timeline = Find({Kind::kRanges, lane}, "ranges " + std::to_string(lane));
      if (timeline == nullptr) return;
      if (!timeline->idle()) continue;
      timeline->Begin(places_.Of(site), 0, now_ns, now_ns);
      scope.words[0] = lane;
      scope.words[1] = connection_;
      return;
    }
    ++skipped_;
  }

  void OnRangeEnd(const gpurec_observed_scope& scope) {
    if (scope.words[0] == 0 || !Follow()) return;
    const int64_t now_ns = gpurec_observed_now();
    const std::lock_guard<std::mutex> lock(mutex_);
    if (scope.words[1] == connection_) timelines_.at({Kind::kRanges, scope.words[0]}).End(now_ns);
  }

  // Tracy ends the capture at a free that it has no allocation for, and at a second allocation.
  void OnAlloc(const char* pool, const void* pointer, uint64_t bytes) {
    OnFree(pool, pointer);
    if (forked_) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    live_[{Fitted(pool), pointer}] = bytes;
    TracyAllocN(pointer, bytes, Fitted(pool));
  }

  void OnFree(const char* pool, const void* pointer) {
    if (forked_) return;
    Follow();
    const std::lock_guard<std::mutex> lock(mutex_);
    if (live_.erase({Fitted(pool), pointer}) != 0) TracyFreeN(pointer, Fitted(pool));
  }

  // Tracy's own zone knows to send no end to a profiler that did not get its begin.
  void OnHostBegin(const gpurec_site& site, gpurec_observed_scope& scope) {
    static_assert(sizeof(tracy::ScopedZone) <= sizeof(scope) - sizeof(uint64_t), "it must fit");
    if (!Follow()) return;
    auto* zone = new (&scope.words[1]) tracy::ScopedZone(places_.Of(site));
    scope.words[0] = reinterpret_cast<uintptr_t>(zone);
    if (!Places::HasOwn(site)) zone->Name(Fitted(site.name), std::strlen(Fitted(site.name)));
  }

  static void OnHostEnd(const gpurec_observed_scope& scope) {
    if (scope.words[0] == 0 || Get().forked_) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    reinterpret_cast<tracy::ScopedZone*>(scope.words[0])->~ScopedZone();
  }

  void OnMark(const gpurec_site& site) {
    if (Follow()) TracyMessageL(Fitted(site.name));
  }

  void OnStep(const gpurec_site& site) {
    if (Follow()) FrameMarkNamed(Fitted(site.name));
  }

  void OnCounter(const gpurec_site& site, double value) {
    if (Follow()) TracyPlot(Fitted(site.name), value);
  }

 private:
  enum class Kind : uint8_t { kStream, kRanges };
  using Key = std::pair<Kind, uint64_t>;

  static constexpr uint64_t kRangeLanes = 16;

  // A forked child has Tracy's queues and locks, and not the thread that would empty and free them.
  Bridge() {
    pthread_atfork(nullptr, nullptr, [] { Get().forked_ = true; });
  }

  // Whether Tracy wants events now. A profiler that has just connected knows nothing, so it gets
  // the live allocations here, and each timeline when that is next used.
  bool Follow() {
    if (forked_) return false;
    const uint64_t connection = Connection();
    if (connection == 0 || connection == connection_) return connection != 0;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (connection <= connection_) return true;
    timelines_.clear();
    next_context_ = 0;
    for (const auto& block : live_) {
      // It has this one if that was made as it connected, and it ignores the free if not.
      TracyFreeN(block.first.second, block.first.first);
      TracyAllocN(block.first.second, block.second, block.first.first);
    }
    connection_ = connection;
    return true;
  }

  // Null, with one zone counted as skipped, if Tracy has no more contexts.
  template <class Name>
  Timeline* Find(const Key& key, const Name& name) {
    const auto known = timelines_.find(key);
    if (known != timelines_.end()) return &known->second;
    next_context_ = std::max(next_context_, first_context_);
    if (next_context_ > UINT8_MAX) {
      ++skipped_;
      return nullptr;
    }
    const auto context = static_cast<uint8_t>(next_context_++);
    return &timelines_.emplace(key, Timeline(connection_, context, name)).first->second;
  }

  Places places_;
  bool forked_ = false;
  std::atomic<uint64_t> skipped_{0};
  std::atomic<uint64_t> connection_{0};  // The one that has been told. Written under the lock.

  std::mutex mutex_;  // Guards the rest.
  unsigned first_context_ = 0;
  unsigned next_context_ = 0;
  std::map<Key, Timeline> timelines_;
  std::map<std::pair<const char*, const void*>, uint64_t> live_;  // Bytes, by pool and address.
};

}  // namespace tracy_detail

// Ownership: is gpurec's observer while it lives, so there is one at a time. It may come and go
// while other threads are in zones. Threads: any.
class TracyAdapter {
 public:
  // Takes Tracy's GPU contexts from `first_context` up to 255, one for each stream.
  explicit TracyAdapter(uint8_t first_context = 128) : skipped_before_(Bridge::Get().skipped()) {
    using Scope = gpurec_observed_scope;
    Bridge::Get().Open(first_context);
    auto observer = Sized<gpurec_observer>();
    observer.zone = [](void*, const gpurec_observed_zone* zone) { Bridge::Get().OnGpuZone(*zone); };
    observer.alloc = [](void*, const char* pool, const void* pointer, uint64_t bytes) {
      Bridge::Get().OnAlloc(pool, pointer, bytes);
    };
    observer.free = [](void*, const char* pool, const void* pointer) {
      Bridge::Get().OnFree(pool, pointer);
    };
    observer.range_begin = [](void*, const gpurec_site* site, Scope* scope) {
      Bridge::Get().OnRangeBegin(*site, *scope);
    };
    observer.range_end = [](Scope* scope) { Bridge::Get().OnRangeEnd(*scope); };
    observer.host_begin = [](void*, const gpurec_site* site, Scope* scope) {
      Bridge::Get().OnHostBegin(*site, *scope);
    };
    observer.host_end = [](Scope* scope) { Bridge::OnHostEnd(*scope); };
    observer.mark = [](void*, const gpurec_site* site) { Bridge::Get().OnMark(*site); };
    observer.step = [](void*, const gpurec_site* site) { Bridge::Get().OnStep(*site); };
    observer.counter = [](void*, const gpurec_site* site, double value) {
      Bridge::Get().OnCounter(*site, value);
    };
    gpurec_observe(&observer);
  }
  TracyAdapter(const TracyAdapter&) = delete;
  TracyAdapter& operator=(const TracyAdapter&) = delete;
  ~TracyAdapter() { gpurec_observe(nullptr); }

  // The GPU zones and ranges that Tracy had no context for.
  uint64_t skipped_zones() const { return Bridge::Get().skipped() - skipped_before_; }

 private:
  using Bridge = tracy_detail::Bridge;

  uint64_t skipped_before_;
};

}  // namespace gpurec

#else

namespace gpurec {

class TracyAdapter {
 public:
  explicit TracyAdapter(uint8_t /*first_context*/ = 128) {}
  TracyAdapter(const TracyAdapter&) = delete;
  TracyAdapter& operator=(const TracyAdapter&) = delete;

  uint64_t skipped_zones() const { return 0; }
};

}  // namespace gpurec

#endif
#endif
