#include "read/model/hardware/operator_cost.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "read/model/hardware/operands.h"
#include "trace/event/communication.h"

namespace gpurec::model {
namespace {

using Operands = std::span<const Operand>;

// An OperatorCost in the making.
struct Amounts {
  double flops = 0;
  double other_flops = 0;
  double bytes = 0;
  size_t first = 0;  // The operand whose type counts.
  uint8_t parts = 1;
  bool causal = false;
};
using MaybeAmounts = std::optional<Amounts>;

double WidthOf(const Operand& operand) { return event::FactsOf(operand.type).bytes; }

double BytesOf(Operands operands) {
  double bytes = 0;
  for (const Operand& operand : operands) bytes += operand.shape.empty() ? 0 : operand.Bytes();
  return bytes;
}

// The two factors are the inputs from `kFirst`, which follow what is added to their product.
template <size_t kFirst>
MaybeAmounts Product(Operands in) {
  if (in.size() < kFirst + 2) return {};
  const Operand& left = in[kFirst];
  const Operand& right = in[kFirst + 1];
  if (left.shape.size() < 2 || right.shape.size() != left.shape.size() || left.Elements() == 0)
    return {};
  const double results = left.Elements() / left.shape.back() * right.shape.back();
  return Amounts{.flops = 2 * results * left.shape.back(),
                 .bytes = BytesOf(in.first(kFirst + 2)) + (results * WidthOf(left)),
                 .first = kFirst};
}

// Every weight of an output channel meets every place of `places`.
double ConvolutionFlops(const Operand& places, const Operand& weight) {
  return 2 * places.Elements() / places.shape[1] * weight.Elements();
}

bool AreImages(const Operand& image, const Operand& weight) {
  return image.shape.size() > 2 && weight.shape.size() == image.shape.size() &&
         image.Elements() > 0;
}

// (input, weight, bias, stride, padding, dilation, transposed, output padding, groups)
MaybeAmounts Convolution(Operands in) {
  if (in.size() < 9 || !AreImages(in[0], in[1])) return {};
  if (std::ranges::any_of(in.subspan(3, 6), [](const auto& one) { return one.numbers.empty(); }))
    return {};
  const bool transposed = in[6].numbers[0] != 0;
  Operand result = in[0];
  result.shape[1] = transposed ? in[1].shape[1] * in[8].numbers[0] : in[1].shape[0];
  for (size_t axis = 2; axis < result.shape.size(); ++axis) {
    const auto along = [&](size_t input) {  // One number may stand for every axis.
      return in[input].numbers[std::min(axis - 2, in[input].numbers.size() - 1)];
    };
    const double reach = (along(5) * (in[1].shape[axis] - 1)) + 1 - (2 * along(4));
    double& size = result.shape[axis];
    size = transposed ? ((size - 1) * along(3)) + reach + along(7)
                      : std::floor((size - reach) / along(3)) + 1;
  }
  return Amounts{.flops = ConvolutionFlops(transposed ? in[0] : result, in[1]),
                 .bytes = BytesOf(in.first(2)) + result.Bytes()};
}

// (gradient, input, weight, 4 lists, transposed, output padding, groups, the results wanted)
MaybeAmounts ConvolutionBackward(Operands in) {
  if (in.size() < 11 || !AreImages(in[0], in[2]) || !AreImages(in[1], in[2]) ||
      in[7].numbers.empty() || in[10].numbers.size() < 2) {
    return {};
  }
  const auto parts =
      static_cast<uint8_t>((in[10].numbers[0] != 0 ? 1 : 0) + (in[10].numbers[1] != 0 ? 1 : 0));
  return Amounts{.flops = parts * ConvolutionFlops(in[in[7].numbers[0] != 0 ? 1 : 0], in[2]),
                 .bytes = parts * BytesOf(in.first(3)),
                 .parts = parts};
}

// Queries, keys and values follow the gradient, if there is one. The backward pass works the
// scores out again, and then has two products for each of the forward pass's.
template <bool kBackward, size_t kIsCausal>
MaybeAmounts Attention(Operands in) {
  if (in.size() <= kIsCausal) return {};
  const Operands qkv = in.subspan(kBackward ? 1 : 0, 3);
  if (std::ranges::any_of(qkv, [](const Operand& one) { return one.shape.size() != 4; })) return {};
  const std::vector<double>& query = qkv[0].shape;
  const std::vector<double>& value = qkv[2].shape;
  const double rows = query[0] * query[1] * query[2];
  const double widths = kBackward ? (3 * query[3]) + (2 * value[3]) : query[3] + value[3];
  return Amounts{
      .flops = 2 * rows * value[2] * widths,
      .bytes = (kBackward ? 2 : 1) * (BytesOf(qkv) + (rows * value[3] * WidthOf(qkv[0]))),
      .causal = in[kIsCausal].numbers == std::vector{1.0} && query[2] == value[2]};
}

// One result for each element of its inputs, broadcast together. It does not read the first
// `kUnread` of them.
template <int kFlopsEach, size_t kUnread = 0>
MaybeAmounts Elementwise(Operands in) {
  Operand result{.type = in[0].type};
  for (const Operand& operand : in) {
    if (operand.shape.size() > result.shape.size())
      result.shape.insert(result.shape.begin(), operand.shape.size() - result.shape.size(), 1);
    auto size = result.shape.rbegin();
    for (auto its = operand.shape.rbegin(); its != operand.shape.rend(); ++its, ++size)
      *size = std::max(*size, *its);
    if (kUnread == 0 && !operand.shape.empty() && WidthOf(operand) > WidthOf(result))
      result.type = operand.type;
  }
  return Amounts{.other_flops = kFlopsEach * result.Elements(),
                 .bytes = BytesOf(in.subspan(kUnread)) + result.Bytes()};
}

// The result is as large as the first input. Weights and statistics are read beside it.
template <int kFlopsEach>
MaybeAmounts Norm(Operands in) {
  return Amounts{.other_flops = kFlopsEach * in[0].Elements(),
                 .bytes = BytesOf(in) + in[0].Bytes()};
}

MaybeAmounts Reduction(Operands in) {
  return Amounts{.other_flops = in[0].Elements(), .bytes = in[0].Bytes()};
}

struct Rule {
  std::string_view names;  // Without "aten::", with a space on each side of each.
  MaybeAmounts (*count)(Operands);
};

constexpr auto kRules = std::to_array<Rule>({
    {" mm bmm _scaled_mm _int_mm ", Product<0>},
    {" addmm baddbmm _addmm_activation ", Product<1>},
    {" convolution ", Convolution},
    {" convolution_backward ", ConvolutionBackward},
    {" _scaled_dot_product_flash_attention ", Attention<false, 4>},
    {" _scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention ",
     Attention<false, 6>},
    {" _scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_efficient_attention_backward ",
     Attention<true, 11>},
    {" _scaled_dot_product_cudnn_attention_backward ", Attention<true, 14>},
    {" copy fill zero ", Elementwise<0, 1>},
    {" add sub mul div neg abs pow sqrt rsqrt exp log sin cos tanh sigmoid reciprocal clamp "
     "clamp_min relu leaky_relu threshold threshold_backward hardtanh where masked_fill ",
     Elementwise<1>},
    {" addcmul addcdiv lerp tanh_backward sigmoid_backward ", Elementwise<3>},
    {" gelu silu gelu_backward silu_backward ", Elementwise<8>},
    {" native_layer_norm native_batch_norm cudnn_batch_norm miopen_batch_norm native_group_norm "
     "_fused_rms_norm _softmax _log_softmax _softmax_backward_data _log_softmax_backward_data ",
     Norm<5>},
    {" native_layer_norm_backward native_batch_norm_backward cudnn_batch_norm_backward "
     "miopen_batch_norm_backward native_group_norm_backward _fused_rms_norm_backward ",
     Norm<10>},
    {" sum mean amax linalg_vector_norm ", Reduction},
});

// They launch the kernels of the operator that lies round them.
constexpr std::string_view kBackends =
    " _convolution cudnn_convolution cudnn_convolution_transpose miopen_convolution "
    "miopen_convolution_transpose miopen_depthwise_convolution _conv_depthwise2d conv_depthwise3d "
    "_flash_attention_forward _flash_attention_backward _efficient_attention_forward "
    "_efficient_attention_backward _cudnn_attention_forward _cudnn_attention_backward ";

// " add " for "aten::add_". One that is in no list for any other zone.
std::string WordFor(const Site& site) {
  constexpr std::string_view kStem = "aten::";
  if (site.name == nullptr || !site.name->text.starts_with(kStem)) return "-";
  std::string_view name = std::string_view(site.name->text).substr(kStem.size());
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::string(" ").append(name).append(" ");
}

// 0 for what no operator can come to.
uint64_t Whole(double amount) {
  return amount > 0 && amount < 0x1p62 ? static_cast<uint64_t>(amount) : 0;
}

}  // namespace

std::optional<OperatorCost> CostOf(const Path& zones) {
  if (zones.site.kind != event::SiteKind::kOperator) return std::nullopt;
  const Path* at = &zones;
  while (at->outer != nullptr && kBackends.find(WordFor(at->site)) != std::string_view::npos)
    at = at->outer;
  const std::string word = WordFor(at->site);
  const auto* rule = std::ranges::find_if(
      kRules, [&](const Rule& each) { return each.names.find(word) != std::string_view::npos; });
  if (rule == kRules.end()) return std::nullopt;
  const std::vector<Operand> operands = OperandsOf(at->site);
  const MaybeAmounts amounts = operands.empty() ? std::nullopt : rule->count(operands);
  if (!amounts) return std::nullopt;
  const event::DataType type = operands[amounts->first].type;
  return OperatorCost{.flops = Whole(amounts->flops),
                      .other_flops = Whole(amounts->other_flops),
                      .bytes = type != event::DataType() ? Whole(amounts->bytes) : 0,
                      .type = type,
                      .parts = amounts->parts,
                      .causal = amounts->causal};
}

}  // namespace gpurec::model
