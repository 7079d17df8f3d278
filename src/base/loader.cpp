#include "base/loader.h"

#include <pthread.h>

namespace gpurec {
namespace {

// Busy threads must not keep a fork waiting for ever, and such a lock cannot be taken twice.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t fork_gate = kOpenGate;
constinit thread_local int scopes_open = 0;

// As the library is loaded, so that a fork takes this after the locks of its later handlers. The
// lock knows its owner by an id that the child's thread does not have.
[[gnu::constructor]] void CloseGateForForks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); },
                 [] { pthread_rwlock_unlock(&fork_gate); }, [] { fork_gate = kOpenGate; });
}

}  // namespace

NoFork::NoFork() {
  if (scopes_open++ == 0) pthread_rwlock_rdlock(&fork_gate);
}

NoFork::~NoFork() {
  if (--scopes_open == 0) pthread_rwlock_unlock(&fork_gate);
}

int ForEachLoaded(int (*visit)(dl_phdr_info* library, size_t size, void* argument),
                  void* argument) {
  const NoFork no_fork;
  return dl_iterate_phdr(visit, argument);
}

}  // namespace gpurec
