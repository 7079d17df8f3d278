#pragma once

#include <optional>
#include <string>
#include <string_view>

// Where the backends are, and how a process is made to load them.
namespace gpurec::launch {

constexpr const char* kCudaVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";
constexpr const char* kOpenClVariable = "OPENCL_LAYERS";

// Under an outer gpurec run, the variables already name backends, which ours replace.
bool IsABackend(std::string_view path);

// The folder that has our bin and lib.
std::string InstallPrefix();

// The library of a backend in this install, if it was built.
std::optional<std::string> BackendPath(const std::string& name);

// Another tool's library that `variable` names, and that will be loaded in place of ours.
std::optional<std::string> CompetingTool(const char* variable);

// Sets the variables through which this process and all that it starts record into
// `ring_directory`.
void EnterRecordingEnvironment(const std::string& ring_directory);

// The OpenCL loader that a program gets by default, if there is one.
std::optional<std::string> DefaultOpenClLoader();

bool LoaderHasLayers(const std::string& path);

// What to do about a loader that has none.
std::string LoaderRemedy();

}  // namespace gpurec::launch
