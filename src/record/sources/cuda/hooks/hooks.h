#pragma once

#include <array>
#include <atomic>
#include <cstdint>

// What libgpurec_cuda_hooks.so offers. That library is preloaded under a budget, and stands between
// a program and the driver's entry points. By itself it only passes calls on.
namespace gpurec::cuda::hooks {

// A call's arguments, each in one word, and after them whatever lay on the caller's stack. No call
// that we follow takes a float, or more than these.
using Words = std::array<uint64_t, 14>;

using Word = uint64_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                         Word, Word);

#ifdef __clang__
[[clang::no_sanitize("function")]]
#endif
inline int Forward(Function target, const Words& w) {
  return target(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                w[13]);
}

// Takes a call in the driver's place. `call` is its position in api_list.inc.
using Handler = int (*)(uint32_t call, Function target, const Words& words);

// Threads: any.
struct Hooks {
  std::atomic<Handler> handler;
  std::atomic<bool> reached;  // The program has come to the driver through us.
  uint32_t calls;             // In api_list.inc, which tells the library of another version.

  // Has the calls of an entry point that would reach `target` jump to `function`, with their own
  // arguments, and so pass the handler by. Null undoes that.
  void (*divert)(uint32_t call, Function target, void* function);
};

// The name under which the library exports its Hooks.
constexpr const char* kSymbol = "gpurec_cuda_hooks";

// Arguments are only ever quoted, so cuda.h cannot rename them.
#define ONE(role, call, suffix) #call #suffix,
#define UNREAD(role, call, suffix) #call #suffix,
#define BOTH(role, call, version, per_thread) #call #version, #call #version #per_thread,
#define LATER(role, call, id, Parameters) #call, #call "_ptsz",
constexpr auto kNames = std::to_array<const char*>({
#include "record/sources/cuda/api_list.inc"
    "cuInit", "cuGetProcAddress", "cuGetProcAddress_v2"});
#undef LATER
#undef BOTH
#undef UNREAD
#undef ONE

// The last three are the library's own business, and never reach a handler.
constexpr uint32_t kCalls = kNames.size() - 3;

}  // namespace gpurec::cuda::hooks
