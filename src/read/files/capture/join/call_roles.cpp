#include "read/files/capture/join/call_roles.h"

#include <array>

namespace gpurec::imports {
namespace {

CallRole RoleNamed(std::string_view name) {
  using enum CallRole;
  constexpr auto kWords =
      std::to_array<std::pair<std::string_view, CallRole>>({{"LaunchKernel", kLaunch},
                                                            {"LaunchCooperativeKernel", kLaunch},
                                                            {"LaunchMultiKernel", kLaunch},
                                                            {"GraphLaunch", kReplay},
                                                            {"Memcpy", kTransfer},
                                                            {"Memset", kTransfer},
                                                            {"StreamBeginCapture", kBeginCapture},
                                                            {"StreamEndCapture", kEndCapture},
                                                            {"DeviceSynchronize", kDeviceWait},
                                                            {"CtxSynchronize", kDeviceWait}});
  if (!name.starts_with("cu") && !name.starts_with("hip")) return kOther;
  for (const auto& [word, role] : kWords) {
    if (name.find(word) != std::string_view::npos) return role;
  }
  return kOther;
}

}  // namespace

CallRole CallRoles::Of(const Record& call) {
  if (call.subject >= roles_.size()) roles_.resize(call.subject + 1);
  CallRole& role = roles_[call.subject];
  if (role == CallRole::kUnknown) role = RoleNamed(dictionary_[event::NameId{call.subject}]);
  return role;
}

}  // namespace gpurec::imports
