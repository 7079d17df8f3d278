#include "record/sources/nccl/other_plugin.h"

#include <dlfcn.h>

#include "base/process.h"
#include "record/sources/nccl/entry.h"

namespace gpurec::nccl {

// A name is that of a file, or the end of one. Failing that, the network's plugin may be a
// profiler too.
OtherPlugin::OtherPlugin() {
  const auto open = [this](const std::string& name, const std::string& kind, int flags) {
    if (!name.empty() && Open(name, flags)) return true;
    const std::string ending = kind + (name.empty() ? "" : "-" + name) + ".so";
    return Open("libnccl-" + ending, flags) || Open("librccl-" + ending, flags);
  };
  if (!open(EnvironmentValue(kOtherPluginVariable), "profiler", 0))
    open(EnvironmentValue("NCCL_NET_PLUGIN"), "net", RTLD_NOLOAD);
}

bool OtherPlugin::Open(const std::string& name, int flags) {
  library_ = dlopen(name != "STATIC_PLUGIN" ? name.c_str() : nullptr, RTLD_NOW | flags);
  name_ = name;
  for (int version = 1; version <= kLastVersion; ++version) {
    if (TableOf(version) != nullptr) return true;
  }
  library_ = nullptr;
  return false;
}

const Table* OtherPlugin::TableOf(int version) const {
  const std::string symbol = "ncclProfiler_v" + std::to_string(version);
  return library_ != nullptr ? static_cast<const Table*>(dlsym(library_, symbol.c_str())) : nullptr;
}

bool OtherPlugin::Wants(uint64_t type) {
  constexpr int kOfWork = kProxyOp | kProxyStep | kKernelChannel | kNetPlugin;
  constexpr int kOfGroup = kGroup | kColl | kP2p | kOfWork;
  const int asked = mask();
  switch (type) {
    case kGroup: return (asked & kOfGroup) != 0;
    case kColl: return (asked & (kColl | kOfWork)) != 0;
    case kP2p: return (asked & (kP2p | kOfWork)) != 0;
    case kCollApi: return (asked & (kCollApi | kColl | kOfWork | kCopyEngine)) != 0;
    case kP2pApi: return (asked & (kP2pApi | kP2p | kOfWork)) != 0;
    case kKernelLaunch: return (asked & kKernelLaunch) != 0;
    case kGroupApi:
      return (asked & (kGroupApi | kCollApi | kP2pApi | kKernelLaunch | kOfGroup | kCopyEngine)) !=
             0;
    default: return true;  // We did not ask for it.
  }
}

}  // namespace gpurec::nccl
