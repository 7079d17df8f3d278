#include "read/model/hardware/family.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

// The words that tell, in lower case, with spaces between.
struct Clue {
  Family family;
  std::string_view words;
};

// The first that fits holds. So the helpers of a product come before products, and what a compiler
// has named after many operators comes before those.
constexpr auto kClues = std::to_array<Clue>({
    {Family::kProduct, "triton_tem_ gemm_fusion"},
    {Family::kFused, "triton_poi_ triton_red_ triton_per_ triton_for_ _fusion wrapped_"},
    {Family::kLayout, "nchwtonhwc nhwctonchw ncdhwtondhwc ndhwctoncdhw batched_transpose"},
    {Family::kReduction, "splitkreduce reduce_wgrad dot_do_o"},
    {Family::kElementwise,
     "elementwise_kernel addpadding scalepackedtensor convert_dq init_device_workspace "
     "reshape_and_cache catarraybatchedcopy dropout_kernel act_and_mul rotary"},
    {Family::kOptimizer, "multi_tensor_apply adam_ _adam adamw"},
    {Family::kNorm,
     "batch_norm batchnorm bn_fw bn_bw layer_norm layernorm group_norm groupnorm rms_norm rmsnorm "
     "gammabetabackward rowwisemoments"},
    {Family::kAttention, "flash_ fmha attn attention sdpa batchprefill batchdecode"},
    {Family::kSoftmax, "softmax"},
    {Family::kConvolution,
     "fprop dgrad wgrad convolve conv1d conv2d conv3d conv_depthwise scudnn winograd igemm_"},
    {Family::kProduct, "gemm gemv nvjet cijk_ matmul bmm_"},
    {Family::kPooling, "max_pool avg_pool average_pool pooling"},
    {Family::kIndexing, "index gather scatter embedding"},
    {Family::kReduction, "reduce_kernel devicereduce"},
});

bool HasAWord(std::string_view text, std::string_view words) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (text.find(word) != std::string_view::npos) return true;
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

// The arguments of a template name all sorts of things, so they count only where the function is
// no more than a launcher of its first.
std::string TellingPartOf(std::string_view name) {
  constexpr size_t kMostBytes = 256;
  std::string text = Lower(std::string(name.substr(0, kMostBytes)));
  const std::string_view function = std::string_view(text).substr(0, text.find('<'));
  if (!HasAWord(function, "cutlass enable_if ck_tile::kentry")) text.resize(function.size());
  return text;
}

}  // namespace

std::string_view ToString(Family family) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"other", "product", "convolution", "attention", "norm", "softmax", "elementwise",
       "reduction", "pooling", "indexing", "layout", "optimizer", "fused", "communication"});
  static_assert(kNames.size() == static_cast<size_t>(Family::kCommunication) + 1);
  return kNames[static_cast<size_t>(family)];
}

KernelTraits TraitsOfKernel(std::string_view name) {
  if (event::Communicates(name.substr(0, name.find('<')))) return {Family::kCommunication};
  const std::string text = TellingPartOf(name);
  const auto* clue =
      std::ranges::find_if(kClues, [&](const Clue& each) { return HasAWord(text, each.words); });
  KernelTraits traits{clue != kClues.end() ? clue->family : Family::kOther};
  traits.of_a_library =
      traits.family == Family::kFused ||
      HasAWord(text, "at::native at::cuda cudnn cublas cutlass cub:: thrust:: _fft");
  if (traits.family == Family::kElementwise && HasAWord(text, "index_ gather"))
    traits.family = Family::kIndexing;
  traits.reduces = HasAWord(text, "reduce statistics stats moments gammabeta");
  if (!Multiplies(traits.family)) return traits;
  traits.plain_fp32 = HasAWord(text, "sgemm scudnn f32f32_f32f32 dgrad_engine alg0_engine") &&
                      !HasAWord(text, "tensorop tf32") && !HasAWord(name, "half bfloat double");
  traits.unaligned = traits.family == Family::kProduct && HasAWord(text, "tensorop") &&
                     HasAWord(text, "_align1> _align2>");
  return traits;
}

}  // namespace gpurec::model
