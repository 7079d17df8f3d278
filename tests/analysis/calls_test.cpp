#include <gmock/gmock.h>

#include "analysis/postmortem/postmortem.h"
#include "analysis/scene.h"

namespace gpurec::analysis {
namespace {

using namespace std::chrono_literals;
using testing::Scene;

TEST(Calls, AreChargedByWhatTheDriverDoesInThem) {
  for (const char* name :
       {"cuMemAlloc", "cuMemAllocAsync", "cuMemFree", "cuMemHostAlloc", "cuMemAllocHost",
        "cuMemFreeHost", "cuMemHostRegister", "cuMemHostUnregister", "cuMemCreate", "cuMemRelease",
        "cuMemMap", "cuMemUnmap", "cuMemSetAccess", "cuMemAddressReserve", "cuMemAddressFree",
        "cuMemPoolTrimTo", "cuArrayCreate", "cuArray3DCreate", "cuArrayDestroy"}) {
    EXPECT_EQ(ChargeForCall(name), Charge::kAllocating) << name;
  }
  for (const char* name : {"cuModuleLoadData", "cuLibraryUnload", "cuKernelGetFunction",
                           "cuLinkComplete", "cuGraphInstantiateWithFlags", "cuGraphUpload",
                           "cuGraphAddMemcpyNode", "cuCtxCreate", "cuStreamDestroy"}) {
    EXPECT_EQ(ChargeForCall(name), Charge::kInDriver) << name;
  }
  for (const char* name : {"cuEventRecord", "cuEventRecordWithFlags", "cuStreamWaitEvent",
                           "cuEventQuery", "cuLaunchKernel", "cuGraphLaunch", "cuMemsetD8Async"}) {
    EXPECT_EQ(ChargeForCall(name), std::nullopt) << name;
  }
}

TEST(Calls, OfHipAndHsaAreChargedLikeThoseOfCuda) {
  for (const char* name : {"hipModuleLoadData", "hipGraphInstantiate", "hipGraphAddMemcpyNode",
                           "hipStreamCreate", "hsa_executable_freeze", "hsa_queue_create"}) {
    EXPECT_EQ(ChargeForCall(name), Charge::kInDriver) << name;
    EXPECT_EQ(RoleOfCall(name), CallRole::kNone) << name;
  }
  for (const char* name : {"hipMalloc", "hipHostMalloc", "hipFree", "hsa_amd_memory_pool_allocate"})
    EXPECT_EQ(ChargeForCall(name), Charge::kAllocating) << name;
  for (const char* name : {"hipMemcpyWithStream", "hsa_memory_copy"})
    EXPECT_EQ(ChargeForCall(name), Charge::kCopyCall) << name;
  for (const char* name : {"hipEventRecord", "hipStreamWaitEvent", "hipExtModuleLaunchKernel",
                           "hipGraphLaunch", "hipMemsetAsync", "hipStreamQuery"}) {
    EXPECT_EQ(ChargeForCall(name), std::nullopt) << name;
  }
}

// 3,000 steps of a millisecond, of which one waits 100 ms for `call`. That is 3% of the run.
void Serve(Scene& scene, const std::string& call) {
  Duration at{};
  for (int step = 0; step < 3000; ++step, at += 1ms) {
    scene.Step(at);
    if (step == 2000) {
      scene.From({"serve.py:14:grow"}).Call(call, at, at + 100ms);
      at += 100ms;
    }
    scene.From({"serve.py:20:main"}).Kernel("decode", at, at, at + 1ms);
  }
}

TEST(Calls, OneThatStallsALoopIsAFindingWithItsLine) {
  for (const auto& [call, id] : {std::pair("cuMemHostAlloc", "allocation"),
                                 {"cuModuleLoadData", "driver_calls"},
                                 {"hipModuleLoadData", "driver_calls"}}) {
    Scene scene;
    Serve(scene, call);
    ASSERT_EQ(scene.summary().findings.size(), 1);
    const Finding& finding = scene.summary().findings[0];
    EXPECT_EQ(finding.id, id);
    EXPECT_EQ(finding.cost, 100ms);
    EXPECT_EQ(finding.origin, "serve.py:14 in grow");
    EXPECT_THAT(finding.text, ::testing::HasSubstr(call));
  }
}

TEST(Calls, APostmortemNamesTheLastThatDroveTheGpu) {
  Scene scene;
  std::vector<model::Call> calls;
  for (const char* name : {"cuMemAlloc", "cuLaunchKernel", "cuEventRecord", "cuModuleUnload"}) {
    const Time time = testing::At(std::ssize(calls) * 1ms);
    calls.push_back(
        {.name = scene.Name(name), .process = scene.process(), .start = time, .end = time});
  }
  Examiner examiner;
  examiner.OnRows(model::Rows<model::Call>(calls));
  const Postmortem postmortem = examiner.Finish(scene.catalog());
  EXPECT_EQ(postmortem.processes.at(0).last_call.value_or(model::Call()).name, calls[1].name);
}

TEST(Calls, TheTimeInASlowLaunchIsNoSignThatItsKernelIsStuck) {
  Scene scene;
  const std::array calls{model::Call{.id = 7,
                                     .name = scene.Name("cuLaunchKernel"),
                                     .process = scene.process(),
                                     .start = testing::At(0ms),
                                     .end = testing::At(900ms)}};
  const std::array ops{model::GpuOp{.name = scene.Name("a"),
                                    .process = scene.process(),
                                    .device = scene.device(),
                                    .launched = testing::At(0ms),
                                    .call = 7,
                                    .kind = model::OpKind::kKernel,
                                    .state = model::OpState::kUnfinished}};
  Examiner examiner;
  examiner.OnRows(model::Rows<model::Call>(calls));
  examiner.OnRows(model::Rows<model::GpuOp>(ops));
  const Postmortem postmortem = examiner.Finish(scene.catalog(), testing::At(910ms));
  EXPECT_EQ(postmortem.processes.at(0).streams.at(0).stalled, 10ms);
}

}  // namespace
}  // namespace gpurec::analysis
