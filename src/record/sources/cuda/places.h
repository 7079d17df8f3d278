#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "record/sources/cuda/cupti/library.h"
#include "record/sources/cuda/devices.h"

namespace gpurec::cuda {

// The device and the stream that a handle stands for while a context is current.
struct Place {
  CUcontext context = nullptr;
  CUstream handle = nullptr;
  uint32_t epoch = 0;
  event::DeviceId device{};
  event::StreamId stream{};
  uint32_t last_timed = 0;  // The correlation id of this thread's latest timed launch there.
};

// Finds places, and tells the recorder what the program has called its streams.
// Ownership: borrows all its arguments.
// Threads: any, each with a Cache of its own. May throw std::bad_alloc.
class Places {
 public:
  using Cache = std::array<Place, 64>;

  Places(const Cupti& cupti, const Driver& driver, recorder::Recorder& recorder, Devices& devices)
      : cupti_(cupti), driver_(driver), recorder_(recorder), devices_(devices) {}

  // These two may come before CUDA has started. A handle may mean another stream after Forget.
  static void Name(CUstream handle, std::string_view name);
  static void Forget(CUstream handle);

  // Changes with each call to those two.
  static uint32_t Epoch() { return epoch.load(std::memory_order_relaxed); }

  // Passes on the name that the program gave the stream, if any.
  static void Label(recorder::Recorder& recorder, CUstream handle, event::StreamId stream);

  Place& Find(Cache& cache, CUcontext context, CUstream handle) {
    const uintptr_t key =
        reinterpret_cast<uintptr_t>(handle) ^ reinterpret_cast<uintptr_t>(context);
    Place& place = cache[(key ^ (key >> 4) ^ (key >> 10)) % cache.size()];
    if (place.epoch != Epoch() || place.context != context || place.handle != handle) [[unlikely]] {
      place = LookUp(context, handle);
    }
    return place;
  }

  // For a caller that is in no callback, and so is not told the current context.
  Place Locate(CUstream handle);

  event::DeviceId DeviceOf(CUcontext context);

 private:
  Place LookUp(CUcontext context, CUstream handle);

  static inline constinit std::atomic<uint32_t> epoch = 1;

  const Cupti& cupti_;
  const Driver& driver_;
  recorder::Recorder& recorder_;
  Devices& devices_;
};

}  // namespace gpurec::cuda
