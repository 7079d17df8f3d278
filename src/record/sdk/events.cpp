// The families of queue events and memory events.

#include <cstdlib>
#include <span>
#include <thread>

#include "record/sdk/state.h"

namespace gpurec::sdk {
namespace {

using Channels = std::span<recorder::Channel* const>;
using Purpose = ring::HoldingWriter::Purpose;

constexpr size_t kMaxCapacity = size_t{1} << 24;

// How long a drain waits for a collector that frees no room. One that is alive does so within this.
constexpr auto kDrainPatience = std::chrono::seconds(1);

template <class Public>
struct FamilyOf;

template <>
struct FamilyOf<gpurec_queue_event> {
  static constexpr auto kWaiting = &State::queue_events;
  static constexpr auto kWriter = &recorder::Channel::queue_events;
  static constexpr auto kLoss = event::LossKind::kQueueEventsFull;
  static constexpr auto kLastOp = GPUREC_QUEUE_HOST_CALL;

  static event::QueueEvent Convert(const State& /*state*/, const gpurec_queue_event& given) {
    return {.bytes = given.bytes,
            .stream = event::StreamId{given.stream},
            .waits = given.waits,
            .signals = given.signals,
            .op = static_cast<event::QueueOp>(given.op)};
  }
};

template <>
struct FamilyOf<gpurec_memory_event> {
  static constexpr auto kWaiting = &State::memory_events;
  static constexpr auto kWriter = &recorder::Channel::memory_events;
  static constexpr auto kLoss = event::LossKind::kMemoryEventsFull;
  static constexpr auto kLastOp = GPUREC_MEMORY_EXPORT;

  static event::MemoryEvent Convert(const State& state, const gpurec_memory_event& given) {
    const uint64_t allocation =
        given.allocation != 0 ? given.allocation + state.earlier_allocations : 0;
    return {.allocation = event::AllocationId{allocation},
            .bytes = given.bytes,
            .pool = given.pool != nullptr ? given.pool->id : event::PoolId::kNone,
            .op = static_cast<event::MemoryOp>(given.op)};
  }
};

template <class Public>
auto ForTheRing(const State& state, const Public& given) {
  auto event = FamilyOf<Public>::Convert(state, given);
  event.time = TimeFromNs(given.time_ns);
  event.number = event::EventNumber{given.id};
  event.session = given.session;
  return event;
}

template <class Public>
ring::HoldingWriter& WriterOf(recorder::Channel* channel) {
  return channel->*FamilyOf<Public>::kWriter;
}

// Has every ring hold the event, or count it, so that it outlives a kill. The rings have the oldest
// of the waiting events, and each has the same. False if there is no room even for a count.
template <class Public>
bool Hold(const State& state, const Public& given) {
  const auto event = ForTheRing(state, given);
  return ProcessRecorder::Get().WithChannels([&](Channels channels) {
    bool fits = true;
    for (recorder::Channel* channel : channels) {
      ring::HoldingWriter& writer = WriterOf<Public>(channel);
      fits &= writer.unwritten() == 0 && writer.MakeRoom(sizeof(event), Purpose::kHold);
    }
    if (!fits && !WriterOf<Public>(channels.front()).has_block()) return false;
    for (recorder::Channel* channel : channels) {
      ring::HoldingWriter& writer = WriterOf<Public>(channel);
      fits ? writer.Write(event, /*unwritten=*/0) : writer.Postpone(event.time);
    }
    return true;
  });
}

// Returns how many of the latest events the first ring had no room for. A copy loses its own.
template <class Public>
size_t Publish(const State& state, std::span<const Public> events, Channels channels) {
  uint32_t left = channels.empty() ? 0 : WriterOf<Public>(channels.front()).unwritten();
  for (; left > 0; --left) {
    const auto event = ForTheRing(state, events[events.size() - left]);
    if (!WriterOf<Public>(channels.front()).MakeRoom(sizeof(event), Purpose::kPublish)) break;
    for (recorder::Channel* channel : channels) {
      ring::HoldingWriter& writer = WriterOf<Public>(channel);
      if (writer.MakeRoom(sizeof(event), Purpose::kPublish)) {
        writer.Write(event, left - 1);
      } else {
        writer.Skip();
        channel->Lose(FamilyOf<Public>::kLoss, 1);
      }
    }
  }
  for (recorder::Channel* channel : channels) WriterOf<Public>(channel).Publish();
  return left;
}

template <class Public>
gpurec_status Flush(State& state, Waiting<Public>& waiting) {
  std::vector<Public>& events = waiting.events;
  const size_t left = ProcessRecorder::Get().WithChannels(
      [&](Channels channels) { return Publish<Public>(state, events, channels); });
  const auto unwritten = events.end() - static_cast<ptrdiff_t>(left);
  if (unwritten != events.begin()) {
    state.kept_events = std::max(state.kept_events, std::prev(unwritten)->id);
  }
  events.erase(events.begin(), unwritten);
  return events.empty() ? GPUREC_OK : GPUREC_NOT_READY;
}

template <class Public>
void Discard(Waiting<Public>& waiting) {
  waiting.events.clear();
  ProcessRecorder::Get().WithChannels([](Channels channels) {
    for (recorder::Channel* channel : channels) WriterOf<Public>(channel).Discard();
  });
}

template <class Public>
void Drain(State& state, Waiting<Public>& waiting) {
  auto deadline = std::chrono::steady_clock::time_point::max();
  while (!waiting.events.empty() && std::chrono::steady_clock::now() < deadline) {
    const size_t before = waiting.events.size();
    if (Flush(state, waiting) == GPUREC_OK) return;
    const auto patience = std::chrono::steady_clock::now() + kDrainPatience;
    deadline = waiting.events.size() < before ? patience : std::min(deadline, patience);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (waiting.events.empty()) return;
  ProcessRecorder::Get().Lose(FamilyOf<Public>::kLoss, waiting.events.size());
  Discard(waiting);
}

template <class Public>
gpurec_status Record(Public* given) {
  using Family = FamilyOf<Public>;
  if (Recording() == nullptr) return GPUREC_NOT_RECORDING;
  return Catching([&] {
    Public event = Load(given);
    if (event.op < 1 || event.op > Family::kLastOp) {
      return Fail(GPUREC_ERROR_ARGUMENT, "the event's op is not one of those in <gpurec/events.h>");
    }
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    Waiting<Public>& waiting = state.*Family::kWaiting;
    const bool has_session = state.in_session || ProcessRecorder::Get().launched();
    if (waiting.capacity == 0 || !has_session) return GPUREC_NOT_RECORDING;
    if (event.session != 0 && event.session != state.sessions) {
      return Fail(GPUREC_ERROR_SESSION,
                  "the event belongs to an earlier session, whose ids are no longer valid");
    }
    event.session = state.sessions;
    event.id = state.events + 1;
    event.time_ns = ToNs(Now());
    if (waiting.events.size() == waiting.capacity || !Hold(state, event)) {
      ++waiting.dropped;
      ProcessRecorder::Get().Lose(Family::kLoss, 1);
      return GPUREC_DROPPED;
    }
    ++state.events;
    Store(waiting.events.emplace_back(event), given);
    return GPUREC_OK;
  });
}

template <class Public>
gpurec_status Get(size_t index, Public* into) {
  return Catching([&] {
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    const std::vector<Public>& events = (state.*FamilyOf<Public>::kWaiting).events;
    if (index >= events.size()) {
      return Fail(GPUREC_ERROR_ARGUMENT, "fewer events than that are waiting");
    }
    Store(events[index], into);
    return GPUREC_OK;
  });
}

// Calls `work(state, waiting)` under the lock.
template <class Work>
gpurec_status WithFamily(gpurec_family family, Work work) {
  return Catching([&] {
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    if (family == GPUREC_QUEUE_EVENTS) return work(state, state.queue_events);
    if (family == GPUREC_MEMORY_EVENTS) return work(state, state.memory_events);
    return Fail(GPUREC_ERROR_ARGUMENT, "a family is GPUREC_QUEUE_EVENTS or GPUREC_MEMORY_EVENTS");
  });
}

[[gnu::constructor(103)]] void DrainAtExit() {
  static_cast<void>(std::atexit([] {
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    DrainEvents(state);
  }));
}

}  // namespace

void DrainEvents(State& state) {
  Drain(state, state.queue_events);
  Drain(state, state.memory_events);
}

}  // namespace gpurec::sdk

using namespace gpurec::sdk;

gpurec_status gpurec_queue_event_record(gpurec_queue_event* event) { return Record(event); }
gpurec_status gpurec_memory_event_record(gpurec_memory_event* event) { return Record(event); }
gpurec_status gpurec_queue_event_get(size_t index, gpurec_queue_event* event) {
  return Get(index, event);
}
gpurec_status gpurec_memory_event_get(size_t index, gpurec_memory_event* event) {
  return Get(index, event);
}

gpurec_status gpurec_events_enable(gpurec_family family, size_t capacity) {
  if (capacity > kMaxCapacity) {
    return Fail(GPUREC_ERROR_ARGUMENT, "a family holds 2^24 events at most");
  }
  return WithFamily(family, [&]<class Public>(State& state, Waiting<Public>& waiting) {
    if (Flush(state, waiting) != GPUREC_OK) return GPUREC_NOT_READY;
    std::vector<Public> storage;
    storage.reserve(capacity);
    waiting.events.swap(storage);
    waiting.capacity = capacity;
    return GPUREC_OK;
  });
}

gpurec_status gpurec_events_query(gpurec_family family, gpurec_events_state* state) {
  return WithFamily(family, [&](const State& /*all*/, const auto& waiting) {
    Store({.capacity = waiting.capacity,
           .waiting = waiting.events.size(),
           .dropped = waiting.dropped},
          state);
    return GPUREC_OK;
  });
}

gpurec_status gpurec_events_flush(gpurec_family family) {
  return WithFamily(family, [](State& state, auto& waiting) { return Flush(state, waiting); });
}

gpurec_status gpurec_events_clear(gpurec_family family) {
  return WithFamily(family, [](State& state, auto& waiting) {
    Discard(waiting);
    const auto latest = [](const auto& events) { return events.empty() ? 0 : events.back().id; };
    state.events = std::max(
        {state.kept_events, latest(state.queue_events.events), latest(state.memory_events.events)});
    return GPUREC_OK;
  });
}
