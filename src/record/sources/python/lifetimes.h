#pragma once

#include <atomic>
#include <cstdint>

// An address stands for code or a module only until that is freed. So we wrap two deallocators,
// and count the ends of the objects that we have named. The watchers of 3.12 would need the GIL to
// be added, and older series have none.
// Threads: any.
namespace gpurec::python::lifetimes {

// Once, before the others.
void Follow(char* code_type, char* object_type);

// The first two advance the Interpreter's epoch. They are apart from the last, so that a sample of
// short-lived code does not make every launch describe its stack again.
void WatchLaunchingCode(const void* code);
void WatchModule(const void* module, const void* type);
void WatchSampledCode(const void* code);

inline constinit std::atomic<uint64_t> modules_freed = 0;
inline constinit std::atomic<uint64_t> sampled_code_freed = 0;

}  // namespace gpurec::python::lifetimes
