// An NCCL plugin that is the one in REAL_PLUGIN, but can be switched off: NCCL then calls nothing.
#include <dlfcn.h>

#include <cstdlib>

#include "record/sources/nccl/api.h"

namespace {

using gpurec::nccl::Table;

const Table& real = *static_cast<const Table*>(
    dlsym(dlopen(std::getenv("REAL_PLUGIN"), RTLD_NOW), "ncclProfiler_v5"));
int* shared_mask = nullptr;
int wanted = 0;

int Init(void** context, uint64_t hash, int* mask, const char* name, int nodes, int size,
         int member, void* logger) {
  const int status = reinterpret_cast<gpurec::nccl::InitOf5*>(real.init)(
      context, hash, mask, name, nodes, size, member, logger);
  wanted = *(shared_mask = mask);
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const Table ncclProfiler_v5{
    real.name,    reinterpret_cast<void (*)()>(Init), real.start, real.stop, real.record_state,
    real.finalize};

extern "C" [[gnu::visibility("default")]] void switch_plugin(int on) {
  *shared_mask = on != 0 ? wanted : 0;
}
// NOLINTEND(readability-identifier-naming)
