// Shows gpurec's GPU zones and named pools live in Tracy. Compile it against your own Tracy
// with TRACY_ENABLE, and keep one gpurec::TracyAdapter alive.
#ifndef GPUREC_TRACY_HPP
#define GPUREC_TRACY_HPP

#include <tracy/TracyC.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "gpurec/gpurec.hpp"

namespace gpurec {

// A zone goes to Tracy once it is whole, with both its times, so no query id stays pending and a
// lost zone leaves nothing open. What would break one of Tracy's rules is left out and counted.
// Ownership: is gpurec's observer while it lives. Make one in a process: Tracy never forgets a
// context. Threads: any.
class TracyAdapter {
 public:
  // Takes Tracy's GPU contexts from `first_context` up to 255, one for each stream.
  explicit TracyAdapter(uint8_t first_context = 128) : next_context_(first_context) {
    auto observer = Sized<gpurec_observer>();
    observer.self = this;
    observer.zone = [](void* self, const gpurec_observed_zone* zone) { Of(self).OnZone(*zone); };
    observer.alloc = [](void* self, const char* pool, const void* pointer, uint64_t bytes) {
      Of(self).OnAlloc(pool, pointer, bytes);
    };
    observer.free = [](void* self, const char* pool, const void* pointer) {
      Of(self).OnFree(pool, pointer);
    };
    gpurec_observe(&observer);
  }
  TracyAdapter(const TracyAdapter&) = delete;
  TracyAdapter& operator=(const TracyAdapter&) = delete;
  ~TracyAdapter() { gpurec_observe(nullptr); }

  uint64_t skipped_zones() const { return skipped_.load(); }

 private:
  struct Open {
    uint32_t depth;
    int64_t end_ns;
  };

  struct Context {
    uint8_t id;
    uint16_t next_query;
    int64_t latest_ns;
    std::vector<Open> open;
  };

  static TracyAdapter& Of(void* self) { return *static_cast<TracyAdapter*>(self); }
  static const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

  void OnZone(const gpurec_observed_zone& zone) {
    Context* context = Find(zone);
    if (context == nullptr) {
      ++skipped_;
      return;
    }
    CloseFrom(*context, zone.depth);
    // Tracy takes a time more than 2^31 ticks behind the last for a counter that has wrapped.
    if (context->latest_ns - zone.start_ns < INT32_MAX) {
      Begin(*context, zone);
    } else {
      ++skipped_;
    }
    if (zone.last != 0) CloseFrom(*context, 0);
  }

  Context* Find(const gpurec_observed_zone& zone) {
    const auto known = contexts_.find(zone.context);
    if (known != contexts_.end()) return &known->second;
    if (next_context_ > UINT8_MAX) return nullptr;
    const auto id = static_cast<uint8_t>(next_context_++);
    const uint8_t custom_type = 7;
    const auto length = static_cast<uint16_t>(strnlen(zone.context_name, UINT16_MAX - 1));
    ___tracy_emit_gpu_new_context_serial({zone.now_ns, 1.0F, id, 0, custom_type});
    ___tracy_emit_gpu_context_name_serial({id, zone.context_name, length});
    return &(contexts_[zone.context] = Context{id, 0, zone.start_ns, {}});
  }

  static void Begin(Context& context, const gpurec_observed_zone& zone) {
    const size_t longest = 16000;  // All three must fit in 16 bits.
    const char* file = OrEmpty(zone.site->file);
    const char* function = OrEmpty(zone.site->function);
    const char* name = OrEmpty(zone.site->name);
    const uint64_t place =
        ___tracy_alloc_srcloc_name(zone.site->line, file, strnlen(file, longest), function,
                                   strnlen(function, longest), name, strnlen(name, longest), 0);
    ___tracy_emit_gpu_zone_begin_alloc_serial({place, context.next_query, context.id});
    Answer(context, zone.start_ns);
    context.open.push_back({zone.depth, zone.end_ns});
  }

  static void CloseFrom(Context& context, uint32_t depth) {
    for (; !context.open.empty() && context.open.back().depth >= depth; context.open.pop_back()) {
      ___tracy_emit_gpu_zone_end_serial({context.next_query, context.id});
      Answer(context, std::max(context.open.back().end_ns, context.latest_ns - INT32_MAX));
    }
  }

  static void Answer(Context& context, int64_t ns) {
    ___tracy_emit_gpu_time_serial({ns, context.next_query++, context.id});
    context.latest_ns = std::max(context.latest_ns, ns);
  }

  // Tracy ends the capture at a free that it has no allocation for, and at a second allocation.
  void OnAlloc(const char* pool, const void* pointer, uint64_t bytes) {
    OnFree(pool, pointer);
    live_.emplace(pool, pointer);
    TracyCAllocN(pointer, bytes, pool);
  }

  void OnFree(const char* pool, const void* pointer) {
    if (live_.erase({pool, pointer}) == 0) return;
    TracyCFreeN(pointer, pool);
  }

  unsigned next_context_;
  std::atomic<uint64_t> skipped_{0};
  std::map<uint64_t, Context> contexts_;
  std::set<std::pair<const void*, const void*>> live_;
};

}  // namespace gpurec

#endif
