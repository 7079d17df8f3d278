#include <gmock/gmock.h>

#include "read/model/hardware/limits.h"
#include "support/harness.h"
#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;

TEST(Family, IsToldByTheFunctionAndNotByItsArguments) {
  const std::vector<std::pair<std::string_view, std::string_view>> kernels{
      {"void at::native::vectorized_elementwise_kernel<4, layer_norm_gemm>(int)", "elementwise"},
      {"void at::native::index_elementwise_kernel<128, 4>(long)", "indexing"},
      {"void cutlass__5x_cudnn::Kernel<cutlass_tensorop_bf16_s16816fprop_align8>(P)",
       "convolution"},
      {"void cublasLt::splitKreduce_kernel<32, 16>(P)", "reduction"},
      {"sm90_xmma_wgrad_indexed_implicit_gemm_bf16bf16", "convolution"},
      {"cudnn_generated_fort_native_sdpa_sm90_flash_bprop_wgmma", "attention"},
      {"triton_poi_fused__scaled_dot_product_flash_attention_mm_0", "fused"},
      {"batch_norm_transform_input_channels_last_kernel", "norm"},
      {"cross_device_reduce_1stage", "communication"},
      {"input_reduce_fusion_3", "fused"},
      {"void flashinfer::activation::act_and_mul_kernel<half>(int)", "elementwise"},
      {"hadamard_transform", "other"},
      {"heat_step", "other"}};
  for (const auto& [name, family] : kernels)
    EXPECT_EQ(ToString(TraitsOfKernel(name).family), family);
}

TEST(Family, KnowsWhichProductsLeaveTheTensorCoresAlone) {
  EXPECT_TRUE(TraitsOfKernel("ampere_sgemm_128x64_nn").plain_fp32);
  EXPECT_TRUE(TraitsOfKernel("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_ffma").plain_fp32);
  EXPECT_FALSE(TraitsOfKernel("sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n").plain_fp32);
  EXPECT_FALSE(TraitsOfKernel("void implicit_convolve_sgemm<__half, __half>(int)").plain_fp32);
  EXPECT_FALSE(
      TraitsOfKernel("cutlass::Kernel2<cutlass_80_tensorop_i16832gemm_align16>").unaligned);
}

TEST(Limits, HaveNoPeakForACardThatIsSlowerThanItsCapability) {
  const auto peak = [](std::string name, uint32_t capability) {
    Device device{.api = event::Api::kCuda,
                  .name = std::move(name),
                  .multiprocessors = 108,
                  .capability = capability,
                  .clock_khz = 1'410'000};
    CompleteAttributes(device);
    return PeakFlops(device, event::FindDataType(&event::DataTypeFacts::name, "float16"), false);
  };
  EXPECT_NEAR(peak("NVIDIA A100-SXM4-80GB", 80).value_or(0), 312e12, 1e12);  // Its data sheet's.
  EXPECT_EQ(peak("NVIDIA H20", 90), std::nullopt);
  EXPECT_EQ(peak("NVIDIA GeForce RTX 4090", 89), std::nullopt);
  EXPECT_EQ(peak("AMD Instinct MI250X", 90), std::nullopt);
  EXPECT_EQ(peak("NVIDIA Next", 200), std::nullopt);
}

OperatorCost CostFor(std::string_view name, std::string_view shapes, std::string_view arguments) {
  Names names;
  const Path path{.site = {.name = names.Intern(name),
                           .detail = names.Intern(shapes),
                           .kind = event::SiteKind::kOperator,
                           .arguments = names.Intern(arguments)}};
  return CostOf(path).value_or(OperatorCost());
}

// The right values are FlopCounterMode's.
TEST(OperatorCost, FollowsStridesGroupsAndTransposition) {
  constexpr auto kRest = ", [], [], [], [], [], [], []]";
  EXPECT_EQ(CostFor("aten::convolution", std::string("[[2, 8, 20], [6, 4, 3]") + kRest,
                    "float32;float32;;[2];[1];[3];0;[0];2;")
                .flops,
            2304);
  const OperatorCost transposed =
      CostFor("aten::convolution", std::string("[[2, 4, 9, 9], [4, 6, 3, 3]") + kRest,
              "float16;float16;;[2, 2];[1, 1];[1, 1];1;[0, 0];1;");
  EXPECT_EQ(transposed.flops, 69984);
  EXPECT_EQ(transposed.bytes, 2 * (648 + 216 + (2 * 6 * 17 * 17)));
}

TEST(OperatorCost, BroadcastsAndDoesNotReadWhatItOverwrites) {
  EXPECT_EQ(CostFor("aten::add_", "[[8, 1], [5], []]", "float16;float32;;").bytes, 16 + 20 + 160);
  EXPECT_EQ(CostFor("aten::copy_", "[[10], [10], []]", "float16;float32;;").bytes, 40 + 20);
}

TEST(OperatorCost, IsUnknownWhereTheInputsDoNotTell) {
  EXPECT_EQ(CostFor("aten::mm", "[[4, 5], [5, 6]]", "").flops, 240);
  EXPECT_EQ(CostFor("aten::mm", "[[4, 5], [5, 6]]", "").bytes, 0);
  for (const auto* shapes : {"[[4], [4]]", "[[4, -5], [5, 6]]", "[[[4, 5]], [5, 6]]", "[[4, 5",
                             "[]", "[[9999999999999, 9999999999], [9999999999, 9999999]]"}) {
    EXPECT_EQ(CostFor("aten::mm", shapes, "float32;float32;").flops, 0) << shapes;
  }
  for (const auto* arguments :
       {"float32;float32;;;;;;;;", "float32;float32;;[0];[0];[1];0;[0];1;"}) {
    EXPECT_EQ(CostFor("aten::convolution", "[[2, 8, 20], [6, 8, 3], [], [], [], [], [], [], []]",
                      arguments)
                  .flops,
              0);
  }
}

// CUPTI hands its buffers over in any order.
TEST(OperatorCalls, CountACallOnceHoweverFarApartItsResultsCome) {
  testing::TraceBuilder trace;
  trace.Add(event::Site{.id = event::SiteId{1},
                        .name = trace.Intern("aten::mm"),
                        .detail = trace.Intern("[[10, 10], [10, 15]]"),
                        .kind = event::SiteKind::kOperator});
  trace.Add(event::Path{.id = event::PathId{1}, .site = event::SiteId{1}});
  const auto add = [&](const char* name, uint64_t call, Duration start, Duration length) {
    event::Kernel kernel;
    kernel.start = testing::At(start);
    kernel.end = kernel.start + length;
    kernel.name = trace.Intern(name);
    kernel.state = event::OpState::kDone;
    kernel.origin = {.zone = event::ZoneId{call}, .zones = event::PathId{1}};
    trace.Add(kernel);
  };
  add("gemm_a", 1, 0us, 10us);
  for (int call = 2; call < 300; ++call)
    add("gemm_b", static_cast<uint64_t>(call), call * 100us, 10us);
  trace.EndChunk();
  add("splitKreduce_kernel", 1, 10us, 5us);
  add("gemm_c", 1, 20us, 20us);
  std::map<std::string, uint64_t> flops;
  const testing::Tables tables = trace.Exit().Build();
  for (const GpuOp& op : tables.ops()) flops[op.name->text] += op.share.Of(&OperatorCost::flops);
  EXPECT_THAT(flops, ::testing::ElementsAre(::testing::Pair("gemm_a", 1000),
                                            ::testing::Pair("gemm_b", 298 * 3000),
                                            ::testing::Pair("gemm_c", 2000),
                                            ::testing::Pair("splitKreduce_kernel", 0)));
}

}  // namespace
}  // namespace gpurec::model
