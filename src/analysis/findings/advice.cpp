#include "analysis/findings/advice.h"

#include "analysis/timeline/calls.h"
#include "analysis/timeline/device_timeline.h"
#include "analysis/timeline/phase.h"

namespace gpurec::analysis {

std::string_view Advice::For(const model::Device* device, Framework framework) const {
  using event::Api;
  const Api api = device != nullptr ? device->api : Api::kUnknown;
  const bool in_pytorch = framework == Framework::kPyTorch;
  for (const auto& [fits, words] : {std::pair(in_pytorch && api == Api::kCuda, pytorch_on_cuda),
                                    {in_pytorch && api == Api::kHsa, pytorch_on_rocm},
                                    {in_pytorch, pytorch},
                                    {framework == Framework::kJax, jax},
                                    {api == Api::kOpenCl, opencl},
                                    {api == Api::kCuda, cuda},
                                    {api == Api::kHsa, rocm}}) {
    if (fits && !words.empty()) return words;
  }
  return general;
}

std::string_view Advice::For(const DeviceSummary& device) const {
  return For(device.device, device.framework);
}

Framework FrameworkOf(const DeviceSummary& device) {
  constexpr size_t kMostSearched = 4096;
  const std::span entries(device.whole.entries);
  for (const Entry& entry : entries.first(std::min(entries.size(), kMostSearched))) {
    const Bucket& bucket = *entry.bucket;
    if (!IsWork(bucket.charge)) continue;
    if (Mentions(bucket.stack, {"/torch/"}) || Mentions(bucket.zones, {"aten::", "profilerstep"}) ||
        (bucket.name != nullptr && HasAny(bucket.name->text, {"at::native"}))) {
      return Framework::kPyTorch;
    }
    if (Mentions(bucket.stack, {"/jax/"}) || Mentions(bucket.zones, {"xlamodule", "thunk:"})) {
      return Framework::kJax;
    }
  }
  return Framework::kOther;
}

}  // namespace gpurec::analysis
