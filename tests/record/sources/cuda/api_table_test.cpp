#include "record/sources/cuda/api_table.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "record/sources/cuda/hooks/hooks.h"

namespace gpurec::cuda {
namespace {

// The calls that need no entry. They give the GPU no kernel, copy or fill and take no memory that
// we follow, so it is enough that they are recorded when they are slow or report a fault.
constexpr std::array kRuledOut{
    // Questions and settings.
    "Get|Query|IsCapturing|IsLoaded|Occupancy|Enumerate|CanAccess|Capability|FindIn|Set|"
    "CopyAttributes",
    "^cu(TexRef|TexObject|SurfObject|TensorMap|Logs|Coredump|Profiler|UserObject|DevResource|"
    "DevSm)",
    "AsyncNotification|PrimaryCtxRe(tain|lease)|DisablePeer|L2Cache|^cuLink(Create|Destroy)",
    // Streams, events, and what runs on a stream without a record.
    "^cu(Stream|Event|GreenCtx)(Create|Destroy|Elapsed|Stream)|^cuCtxFromGreenCtx|Capture|"
    "Recapture",
    "HostFunc|AddCallback|(Wait|Write)Value|BatchMemOp|AttachMem|Discard|Decompress|RDMA",
    // A graph's shape is read when it is instantiated.
    "^cuGraph(Create|Destroy|Clone|Upload|Debug|Remove|Retain|Release|Conditional)",
    "^cuGraphAdd(Dependencies|Child|Empty|Host|Event|MemAlloc|MemFree)",
    // Addresses, and memory that belongs to another process or API.
    "^cuMem(Address|Export|MapArray|PoolCreate|Pool(Ex|Im)port)|^cuIpcOpenEvent",
    "Multicast|LogicalEndpoint|External|Graphics|D3D|GL|VDPAU|Checkpoint",
    // CUDA has given these up. Their kernels are recorded with no launch.
    "^cuLaunch(Grid|GridAsync)?$|MultiDevice|^cuCtx(At|De)tach",
};

// The calls of the newest headers by number, but for those that a later version has replaced for
// every program built since CUDA 12.
std::map<CUpti_CallbackId, std::string> NewestCalls() {
  std::map<CUpti_CallbackId, std::string> calls;
  std::set<std::string> names;
  std::ifstream header(GPUREC_NEWEST_CALLS);
  for (std::string line; std::getline(header, line);) {
    constexpr std::string_view kPrefix = "CUPTI_DRIVER_TRACE_CBID_";
    std::string name;
    char equals = 0;
    CUpti_CallbackId id = 0;
    if (std::istringstream(line) >> name >> equals >> id && name.starts_with(kPrefix)) {
      name.erase(0, kPrefix.size());
      if (name.starts_with("cu") && !name.starts_with("cuda")) names.insert(calls[id] = name);
    }
  }
  std::erase_if(calls, [&](const auto& call) {
    return call.first < CUPTI_DRIVER_TRACE_CBID_cuGraphCreate &&
           names.contains(call.second + "_v2");
  });
  return calls;
}

TEST(ApiTable, HasAHookForEachOfItsFirstCalls) {
  for (uint32_t call = 0; call < hooks::kCalls; ++call) {
    EXPECT_THAT(hooks::kNames.at(call), testing::StartsWith(ApiTable()[call].name));
  }
}

// One that went unseen would leave a twin stale.
TEST(ApiTable, KnowsEveryCallThatChangesAnExecutableGraph) {
  std::map<CUpti_CallbackId, std::string> calls = NewestCalls();
  std::erase_if(calls, [](const auto& call) {
    return !testing::Value(call.second,
                           testing::ContainsRegex("^cuGraphExec.*(Set|Update)|SetEnabled"));
  });
  ASSERT_GT(calls.size(), 12);
  for (const ApiEntry& entry : ApiTable().first(hooks::kCalls)) {
    if (std::set{Role::kUpdateExec, Role::kUpdateChild, Role::kUpdateNode, Role::kToggleNode}
            .contains(entry.role))
      calls.erase(entry.id);
  }
  EXPECT_THAT(calls, testing::IsEmpty());
}

TEST(ApiTable, FollowsOrRulesOutEveryCallOfTheNewestHeaders) {
  std::map<CUpti_CallbackId, std::string> calls = NewestCalls();
  ASSERT_GT(calls.size(), 500);
  EXPECT_LT(calls.rbegin()->first, kCallIdLimit);
  for (const ApiEntry& entry : ApiTable()) calls.erase(entry.id);
  for (const char* pattern : kRuledOut) {
    const auto matches = testing::Matches(testing::ContainsRegex(pattern));
    std::erase_if(calls, [&](const auto& call) { return matches(call.second); });
  }
  EXPECT_THAT(calls, testing::IsEmpty());
}

}  // namespace
}  // namespace gpurec::cuda
