#pragma once

#include <string>

// How ROCr, the runtime under HIP, is made to load a tool.
namespace gpurec::launch {

constexpr const char* kRocrLibrary = "libhsa-runtime64.so.1";

constexpr const char* kIgnoredByRocr =
    "ROCm ignored HSA_TOOLS_LIB, as it does when another profiler has registered with it; run "
    "without that profiler, or set HSA_TOOLS_DISABLE_REGISTER=1 to keep it out";

// Has it load `library` after the user's tools, and beside a profiler that has registered.
void AddHsaTool(const std::string& library);

// Where ROCm keeps that library, which need not be on the loader's path.
std::string InstalledRocr();

}  // namespace gpurec::launch
