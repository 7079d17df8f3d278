#pragma once

#include <link.h>

namespace gpurec {

// dl_iterate_phdr, for a library in another's process. The child of a fork that came meanwhile
// would never see the loader's lock released, so a fork waits for this. `visit` may call it again,
// and must take no other lock of ours.
int ForEachLoaded(int (*visit)(dl_phdr_info* library, size_t size, void* argument), void* argument);

}  // namespace gpurec
