#pragma once

#include "base/file.h"
#include "base/symbol.h"
#include "record/sources/hsa/libraries.h"

namespace gpurec::hsa {

// Asks gpurec's source on rocprofiler-sdk, which ROCr starts before it loads any tool. Nothing if
// that is not in the process. Throws std::bad_alloc.
inline std::optional<bool> AskRocprofilerSource(const char* question) {
  for (const Library& library : ListLibraries()) {
    if (BaseName(library.path) != "libgpurec_rocprofiler.so") continue;
    void* source = dlopen(library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (auto* answer = FindFunction<bool()>(source, question)) return answer();
  }
  return std::nullopt;
}

}  // namespace gpurec::hsa
