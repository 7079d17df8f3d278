#pragma once

#include <link.h>

namespace gpurec {

// Keeps a fork waiting to the end of the scope, for a call that takes the loader's lock: the child
// would never see that released. The compiler's unwinder takes it on older systems.
// Threads: any, and they do not wait for each other. Scopes may nest, and no other lock of ours may
// be taken in one.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// dl_iterate_phdr, in such a scope.
int ForEachLoaded(int (*visit)(dl_phdr_info* library, size_t size, void* argument), void* argument);

}  // namespace gpurec
