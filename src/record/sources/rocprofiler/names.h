#pragma once

// What the launcher, the gate and the tool must spell alike.
namespace gpurec::rocprofiler {

constexpr const char* kToolsVariable = "ROCP_TOOL_LIBRARIES";
constexpr const char* kSdkFile = "librocprofiler-sdk.so";
constexpr const char* kToolFile = "libgpurec_rocprofiler.so";

}  // namespace gpurec::rocprofiler
