#include "base/loader.h"

#include <pthread.h>

#include <new>

namespace gpurec {
namespace {

constinit std::recursive_mutex fork_gate;

// As the library is loaded, so that a fork takes this after the locks of its later handlers. The
// mutex knows its owner by an id that the child's thread does not have.
[[gnu::constructor]] void CloseGateForForks() {
  pthread_atfork([] { fork_gate.lock(); }, [] { fork_gate.unlock(); },
                 [] { new (&fork_gate) std::recursive_mutex(); });
}

}  // namespace

std::unique_lock<std::recursive_mutex> HoldOffForks() { return std::unique_lock(fork_gate); }

int ForEachLoaded(int (*visit)(dl_phdr_info* library, size_t size, void* argument),
                  void* argument) {
  const auto held = HoldOffForks();
  return dl_iterate_phdr(visit, argument);
}

}  // namespace gpurec
