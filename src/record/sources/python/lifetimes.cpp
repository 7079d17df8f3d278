#include "record/sources/python/lifetimes.h"

#include <array>

#include "record/recorder/memo.h"
#include "record/sources/python/frames.h"

namespace gpurec::python::lifetimes {
namespace {

// A bit for each address in it. Several may share one.
template <size_t kWords>
class Filter {
 public:
  void Add(const void* address) {
    if (!Has(address)) WordOf(address) |= BitOf(address);
  }

  bool Has(const void* address) { return (WordOf(address).load() & BitOf(address)) != 0; }

  // The bit is cleared first, so whoever sees a new epoch and sets it again keeps it.
  bool Take(const void* address) {
    if (!Has(address)) return false;
    WordOf(address) &= ~BitOf(address);
    return true;
  }

 private:
  static uint64_t HashOf(const void* address) {
    return recorder::Mix(0, reinterpret_cast<uintptr_t>(address));
  }
  static uint64_t BitOf(const void* address) { return uint64_t{1} << (HashOf(address) % 64); }
  std::atomic<uint64_t>& WordOf(const void* address) {
    return words_[HashOf(address) / 64 % kWords];
  }

  std::array<std::atomic<uint64_t>, kWords> words_{};
};

constinit Filter<16384> launching_code;
constinit Filter<16384> sampled_code;
constinit Filter<16384> modules;
constinit Filter<512> module_types;  // Every instance of a class asks, so it is small.

using Deallocator = void (*)(void*);
constinit std::atomic<Deallocator> free_code = nullptr;
constinit std::atomic<Deallocator> free_object = nullptr;

void FreeCode(void* code) {
  if (launching_code.Take(code)) ++Interpreter::epoch;
  if (sampled_code.Take(code)) ++sampled_code_freed;
  free_code.load()(code);
}

// An instance of a class ends in the deallocator of `object`.
void FreeObject(void* object) {
  if (module_types.Has(OwnMemory::Read(static_cast<char*>(object), kObjectType)) &&
      modules.Take(object)) [[unlikely]] {
    ++modules_freed;
    ++Interpreter::epoch;
  }
  free_object.load()(object);
}

void Wrap(char* type, std::atomic<Deallocator>& original, Deallocator ours) {
  constexpr int kTypeDeallocator = 48;
  auto* slot = reinterpret_cast<Deallocator*>(type + kTypeDeallocator);
  original = *slot;
  __atomic_store_n(slot, ours, __ATOMIC_RELEASE);
}

constinit char* the_object_type = nullptr;

}  // namespace

void Follow(char* code_type, char* object_type) {
  Wrap(code_type, free_code, FreeCode);
  the_object_type = object_type;
}

void WatchLaunchingCode(const void* code) { launching_code.Add(code); }
void WatchSampledCode(const void* code) { sampled_code.Add(code); }

// A program with no modules pays nothing for them.
void WatchModule(const void* module, const void* type) {
  static constinit std::atomic<bool> wrapped = false;
  if (!wrapped.exchange(true)) Wrap(the_object_type, free_object, FreeObject);
  module_types.Add(type);
  modules.Add(module);
}

}  // namespace gpurec::python::lifetimes
