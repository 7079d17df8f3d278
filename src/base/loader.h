#pragma once

#include <link.h>

#include <mutex>

// For a library in another's process. The child of a fork would never see the loader's lock
// released if a thread of ours had it then, so a fork waits for these. They may nest, and no other
// lock of ours may be taken inside them.
namespace gpurec {

// As dl_iterate_phdr.
int ForEachLoaded(int (*visit)(dl_phdr_info* library, size_t size, void* argument), void* argument);

// For a call that may do that itself, as the compiler's unwinder does on older systems.
std::unique_lock<std::recursive_mutex> HoldOffForks();

}  // namespace gpurec
