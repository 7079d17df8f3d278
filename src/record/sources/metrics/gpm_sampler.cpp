// NVML's GPU performance monitoring, which Hopper and later GPUs give to every user.

#include <fmt/format.h>
#include <nvml.h>

#include <utility>

#include "base/symbol.h"
#include "record/sources/metrics/sampler.h"

namespace gpurec::metrics {
namespace {

struct GpmMetric {
  event::Maybe event::MetricSample::* field;
  nvmlGpmMetricId_t id;
  double scale = 1;
};

constexpr auto kGpmMetrics = std::to_array<GpmMetric>({
    {&event::MetricSample::sm, NVML_GPM_METRIC_SM_UTIL},
    {&event::MetricSample::warps, NVML_GPM_METRIC_SM_OCCUPANCY},
    {&event::MetricSample::tensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL},
    {&event::MetricSample::dram, NVML_GPM_METRIC_DRAM_BW_UTIL},
    {&event::MetricSample::pcie_in, NVML_GPM_METRIC_PCIE_RX_PER_SEC, kMiB},
    {&event::MetricSample::pcie_out, NVML_GPM_METRIC_PCIE_TX_PER_SEC, kMiB},
    {&event::MetricSample::nvlink_in, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, kMiB},
    {&event::MetricSample::nvlink_out, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, kMiB},
});

// NVML asks for a tenth of a second between two readings, which is about when Read comes.
constexpr Duration kShortestGpmSample = std::chrono::milliseconds(95);

struct GpmFunctions {
  void* library;
  GPUREC_VENDOR_FUNCTION(start, nvmlInit);
  GPUREC_VENDOR_FUNCTION(find, nvmlDeviceGetHandleByUUID);
  GPUREC_VENDOR_FUNCTION(first, nvmlDeviceGetHandleByIndex);
  GPUREC_VENDOR_FUNCTION(allocate, nvmlGpmSampleAlloc);
  GPUREC_VENDOR_FUNCTION(free, nvmlGpmSampleFree);
  GPUREC_VENDOR_FUNCTION(take, nvmlGpmSampleGet);
  GPUREC_VENDOR_FUNCTION(compare, nvmlGpmMetricsGet);
};

void Require(nvmlReturn_t result) {
  if (result != NVML_SUCCESS) throw Error(fmt::format("NVML error {}", static_cast<int>(result)));
}

class GpmSampler final : public Sampler {
 public:
  GpmSampler(void* library, const Target& target) : nvml_{library}, clock_(target.clock) {
    Require(nvml_.start());
    Require(target.uuid.empty() ? nvml_.first(0, &device_)
                                : nvml_.find(("GPU-" + target.uuid).c_str(), &device_));
    last_ = Take();
  }

  uint64_t Read(std::vector<event::MetricSample>& samples) override {
    if (clock_.Now() - last_.time < kShortestGpmSample) return 0;
    const Reading before = std::exchange(last_, Take());
    nvmlGpmMetricsGet_t asked{.version = NVML_GPM_METRICS_GET_VERSION,
                              .numMetrics = kGpmMetrics.size(),
                              .sample1 = before.counts.get(),
                              .sample2 = last_.counts.get()};
    for (size_t index = 0; index < kGpmMetrics.size(); ++index)
      asked.metrics[index].metricId = kGpmMetrics[index].id;
    Require(nvml_.compare(&asked));
    event::MetricSample& sample = samples.emplace_back(before.time, last_.time);
    for (size_t index = 0; const GpmMetric& metric : kGpmMetrics) {
      const nvmlGpmMetric_t& given = asked.metrics[index++];
      if (given.nvmlReturn == NVML_SUCCESS) Store(sample, metric.field, given.value * metric.scale);
    }
    return 0;
  }

 private:
  struct Reading {
    std::shared_ptr<std::remove_pointer_t<nvmlGpmSample_t>> counts;
    Time time;
  };

  Reading Take() {
    nvmlGpmSample_t room = nullptr;
    Require(nvml_.allocate(&room));
    Reading reading{.counts = {room, nvml_.free}};
    Require(nvml_.take(device_, room));
    reading.time = clock_.Now();
    return reading;
  }

  GpmFunctions nvml_;
  Clock clock_;
  nvmlDevice_t device_ = nullptr;
  Reading last_;
};

}  // namespace

std::unique_ptr<Sampler> OpenGpm(const Target& target) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw Error("NVML was not found");
  return std::make_unique<GpmSampler>(library, target);
}

}  // namespace gpurec::metrics
