// CUPTI's PM sampling. The GPU writes its counters to a buffer by itself, and a process with no
// context may read that, so the program does nothing for it.

#include <cuda.h>
#include <cupti.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <fmt/format.h>

#include <bit>
#include <optional>
#include <utility>

#include "base/file.h"
#include "base/process.h"
#include "base/symbol.h"
#include "record/sources/common/cupti_search.h"
#include "record/sources/common/uuid.h"
#include "record/sources/metrics/sampler.h"

// CUPTI tells the versions of a struct apart by its first member.
#define GPUREC_SIZED(type, ...) \
  type { .structSize = type##_STRUCT_SIZE, __VA_ARGS__ }

namespace gpurec::metrics {
namespace {

using event::MetricSample;

struct Counter {
  event::Maybe MetricSample::* field;
  const char* name;
};

// Each is taken if the GPU has it, and can count it beside those before it. Without "realtime",
// that of the tensor pipe has the GPU write ten times as much, which takes half a core to decode.
constexpr auto kCounters = std::to_array<Counter>({
    {&MetricSample::sm, "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {&MetricSample::clock, "sm__cycles_elapsed.avg.per_second"},
    {&MetricSample::dram_read, "dram__bytes_read.sum.per_second"},
    {&MetricSample::dram_write, "dram__bytes_write.sum.per_second"},
    {&MetricSample::tensor,
     "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed"},
    {&MetricSample::issue, "sm__inst_executed_realtime.avg.pct_of_peak_sustained_elapsed"},
    {&MetricSample::warps,
     "tpc__warps_active_shader_cs_realtime.avg.pct_of_peak_sustained_elapsed"},
    {&MetricSample::pcie_in, "pcie__read_bytes.sum.per_second"},
    {&MetricSample::pcie_out, "pcie__write_bytes.sum.per_second"},
    {&MetricSample::nvlink_in, "nvlrx__bytes.sum.per_second"},
    {&MetricSample::nvlink_out, "nvltx__bytes.sum.per_second"},
});

// For a longer one, CUPTI adds up shorter ones, and loses those that were read before its end.
constexpr Duration kLongestPeriod = std::chrono::milliseconds(1);

// A sample takes 10 kB of the GPU's buffer on an H100.
constexpr size_t kBytesOfASample = 12 * kKiB;
constexpr Duration kBuffered = std::chrono::seconds(3);
constexpr size_t kLeastBuffer = 4 * kMiB;
constexpr size_t kMostBuffer = 256 * kMiB;

// Each takes 22 kB as it is decoded, and what finds no room is lost.
constexpr int64_t kMostDecodedAtOnce = 4096;

struct DriverFunctions {
  void* library;
  GPUREC_VENDOR_FUNCTION(start, cuInit);
  GPUREC_VENDOR_FUNCTION(get_version, cuDriverGetVersion);
  GPUREC_VENDOR_FUNCTION(count, cuDeviceGetCount);
  GPUREC_VENDOR_FUNCTION(get_uuid, cuDeviceGetUuid);
  GPUREC_VENDOR_FUNCTION(get_attribute, cuDeviceGetAttribute);
};

struct PmFunctions {
  void* library;
  GPUREC_VENDOR_FUNCTION(enable, cuptiPmSamplingEnable);
  GPUREC_VENDOR_FUNCTION(disable, cuptiPmSamplingDisable);
  GPUREC_VENDOR_FUNCTION(configure, cuptiPmSamplingSetConfig);
  GPUREC_VENDOR_FUNCTION(start, cuptiPmSamplingStart);
  GPUREC_VENDOR_FUNCTION(stop, cuptiPmSamplingStop);
  GPUREC_VENDOR_FUNCTION(get_available, cuptiPmSamplingGetCounterAvailability);
  GPUREC_VENDOR_FUNCTION(size_data, cuptiPmSamplingGetCounterDataSize);
  GPUREC_VENDOR_FUNCTION(clear_data, cuptiPmSamplingCounterDataImageInitialize);
  GPUREC_VENDOR_FUNCTION(decode, cuptiPmSamplingDecodeData);
  GPUREC_VENDOR_FUNCTION(count_samples, cuptiPmSamplingGetCounterDataInfo);
  GPUREC_VENDOR_FUNCTION(get_times, cuptiPmSamplingCounterDataGetSampleInfo);
  GPUREC_VENDOR_FUNCTION(make_host, cuptiProfilerHostInitialize);
  GPUREC_VENDOR_FUNCTION(free_host, cuptiProfilerHostDeinitialize);
  GPUREC_VENDOR_FUNCTION(add_metrics, cuptiProfilerHostConfigAddMetrics);
  GPUREC_VENDOR_FUNCTION(size_config, cuptiProfilerHostGetConfigImageSize);
  GPUREC_VENDOR_FUNCTION(get_config, cuptiProfilerHostGetConfigImage);
  GPUREC_VENDOR_FUNCTION(count_passes, cuptiProfilerHostGetNumOfPasses);
  GPUREC_VENDOR_FUNCTION(evaluate, cuptiProfilerHostEvaluateToGpuValues);
  GPUREC_VENDOR_FUNCTION(initialize, cuptiProfilerInitialize);
  GPUREC_VENDOR_FUNCTION(ask_support, cuptiProfilerDeviceSupported);
  GPUREC_VENDOR_FUNCTION(get_chip, cuptiDeviceGetChipName);
  GPUREC_VENDOR_FUNCTION(register_clock, cuptiActivityRegisterTimestampCallback);
  GPUREC_VENDOR_FUNCTION(get_result_string, cuptiGetResultString);

  void Check(CUptiResult result) const {
    switch (result) {
      case CUPTI_SUCCESS: return;
      case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        throw Error(
            "this user may not read its counters; run as root with CAP_SYS_ADMIN, or put 'options "
            "nvidia NVreg_RestrictProfilingToAdminUsers=0' in a file in /etc/modprobe.d and "
            "restart the machine");
      case CUPTI_ERROR_HARDWARE_BUSY:
        throw Error(
            "another tool holds its counters, such as DCGM, Nsight or a second gpurec run "
            "--metrics; stop that one (dcgmi profile --pause)");
      default: break;
    }
    const char* name = "an unknown error";
    get_result_string(result, &name);
    throw Error(
        fmt::format("CUPTI cannot sample its counters ({}); set GPUREC_CUPTI to a "
                    "libcupti.so that matches the driver",
                    name));
  }
};

constinit Clock cuptis_clock;  // Its callback takes no argument.

// The program's own is known to fit the driver, but may be too old for this.
std::vector<std::string> PlacesOfCupti(pid_t user, int driver_major) {
  std::vector<std::string> loaded = MappedFiles(user);
  const std::vector<std::string> wheels = sources::PackageFoldersOf(loaded);
  std::vector<std::string> paths = sources::CuptiCandidates(loaded, wheels, driver_major);
  std::erase_if(loaded, [](const auto& path) { return BaseName(path).starts_with("libcupti"); });
  for (std::string& path : sources::CuptiCandidates(loaded, wheels, driver_major))
    paths.push_back(std::move(path));
  return paths;
}

// A process can have only one.
const PmFunctions& LoadCupti(const Target& target, int driver_major) {
  static const PmFunctions cupti = [&] {
    for (const std::string& path : PlacesOfCupti(target.user, driver_major)) {
      void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (library == nullptr || dlsym(library, "cuptiPmSamplingEnable") == nullptr) continue;
      const PmFunctions found{library};
      cuptis_clock = target.clock;
      found.Check(
          found.register_clock([] { return static_cast<uint64_t>(ToNs(cuptis_clock.Now())); }));
      return found;
    }
    throw Error(
        "its counters need the CUPTI of CUDA 12.6 or later; install one, and set GPUREC_CUPTI to "
        "its libcupti.so");
  }();
  return cupti;
}

CUdevice FindDevice(const DriverFunctions& driver, const std::string& uuid) {
  int count = 0;
  if (driver.start(0) == CUDA_SUCCESS) driver.count(&count);
  for (CUdevice device = 0; device < count; ++device) {
    CUuuid its{};
    driver.get_uuid(&its, device);
    if (uuid.empty() || sources::FormatUuid(std::bit_cast<sources::Uuid>(its)) == uuid)
      return device;
  }
  throw Error("CUDA does not list it; check nvidia-smi");
}

class CounterSampler final : public Sampler {
 public:
  // `has_timer` is whether the GPU can sample by time, and not only by its own cycles.
  CounterSampler(const PmFunctions& cupti, CUdevice device, Duration period, bool has_timer)
      : cupti_(cupti),
        device_(static_cast<size_t>(device)),
        period_(std::min(period, kLongestPeriod)),
        has_timer_(has_timer) {
    CheckSupport();
    Choose();
    Start();
  }

  uint64_t Read(std::vector<MetricSample>& samples) override {
    const Time now = cuptis_clock.Now();
    const Time before = std::exchange(decoded_, now);
    // More come while the room is cleared, and a period in cycles is not exact.
    const int64_t room = (((now - before) * 3 / 2) + std::chrono::milliseconds(30)) / period_;
    if (!Decode(static_cast<uint32_t>(std::min(room, kMostDecodedAtOnce)))) {
      Start();
      if (!accounted_) accounted_ = before;
      return MissingUntil(now);
    }
    return Evaluate(samples);
  }

 private:
  // What a list of counters comes to.
  struct Plan {
    std::shared_ptr<CUpti_Profiler_Host_Object> host;
    Bytes config;
  };

  void CheckSupport() const {
    auto initialize = GPUREC_SIZED(CUpti_Profiler_Initialize_Params);
    cupti_.Check(cupti_.initialize(&initialize));
    auto asked =
        GPUREC_SIZED(CUpti_Profiler_DeviceSupported_Params,
                     .cuDevice = static_cast<CUdevice>(device_), .api = CUPTI_PROFILER_PM_SAMPLING);
    cupti_.Check(cupti_.ask_support(&asked));
    if (asked.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED) return;
    throw Error(asked.architecture != CUPTI_PROFILER_CONFIGURATION_SUPPORTED
                    ? "it is too old for its counters to be sampled; that takes Turing or later"
                    : "its counters cannot be sampled under vGPU, SLI or confidential computing; "
                      "use a whole GPU");
  }

  void Choose() {
    auto chip = GPUREC_SIZED(CUpti_Device_GetChipName_Params, .deviceIndex = device_);
    cupti_.Check(cupti_.get_chip(&chip));
    auto ask = GPUREC_SIZED(CUpti_PmSampling_GetCounterAvailability_Params, .deviceIndex = device_);
    cupti_.Check(cupti_.get_available(&ask));
    Bytes available(ask.counterAvailabilityImageSize);
    ask.pCounterAvailabilityImage = available.data();
    cupti_.Check(cupti_.get_available(&ask));
    for (const Counter& counter : kCounters) {
      names_.push_back(counter.name);
      if (std::optional<Plan> plan = PlanFor(chip.pChipName, available)) {
        plan_ = std::move(*plan);
        fields_.push_back(counter.field);
      } else {
        names_.pop_back();
      }
    }
    if (names_.empty()) throw Error("CUPTI knows none of its counters; upgrade CUPTI");
  }

  // Nothing unless `names_` can all be counted at once.
  std::optional<Plan> PlanFor(const char* chip, const Bytes& available) {
    auto make = GPUREC_SIZED(CUpti_Profiler_Host_Initialize_Params,
                             .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING, .pChipName = chip,
                             .pCounterAvailabilityImage = available.data());
    cupti_.Check(cupti_.make_host(&make));
    Plan plan{.host = {make.pHostObject, [release = cupti_.free_host](auto* host) {
                         auto asked = GPUREC_SIZED(CUpti_Profiler_Host_Deinitialize_Params,
                                                   .pHostObject = host);
                         release(&asked);
                       }}};
    auto add =
        GPUREC_SIZED(CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = make.pHostObject,
                     .ppMetricNames = names_.data(), .numMetrics = names_.size());
    if (cupti_.add_metrics(&add) != CUPTI_SUCCESS) return std::nullopt;
    auto size = GPUREC_SIZED(CUpti_Profiler_Host_GetConfigImageSize_Params,
                             .pHostObject = make.pHostObject);
    cupti_.Check(cupti_.size_config(&size));
    plan.config.resize(size.configImageSize);
    auto get =
        GPUREC_SIZED(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = make.pHostObject,
                     .configImageSize = plan.config.size(), .pConfigImage = plan.config.data());
    cupti_.Check(cupti_.get_config(&get));
    auto passes =
        GPUREC_SIZED(CUpti_Profiler_Host_GetNumOfPasses_Params,
                     .configImageSize = plan.config.size(), .pConfigImage = plan.config.data());
    cupti_.Check(cupti_.count_passes(&passes));
    return passes.numOfPasses == 1 ? std::optional(std::move(plan)) : std::nullopt;
  }

  // Also after an overflow, from which the buffer does not recover.
  void Start() {
    sampling_.reset();
    auto enable = GPUREC_SIZED(CUpti_PmSampling_Enable_Params, .deviceIndex = device_);
    cupti_.Check(cupti_.enable(&enable));
    sampling_ = {
        enable.pPmSamplingObject, [&cupti = cupti_](auto* object) {
          auto stop = GPUREC_SIZED(CUpti_PmSampling_Stop_Params, .pPmSamplingObject = object);
          cupti.stop(&stop);
          auto disable = GPUREC_SIZED(CUpti_PmSampling_Disable_Params, .pPmSamplingObject = object);
          cupti.disable(&disable);
        }};
    const size_t wanted = kBytesOfASample * static_cast<size_t>(kBuffered / period_);
    auto configure = GPUREC_SIZED(
        CUpti_PmSampling_SetConfig_Params, .pPmSamplingObject = sampling_.get(),
        .configSize = plan_.config.size(), .pConfig = plan_.config.data(),
        .hardwareBufferSize = std::clamp(wanted, kLeastBuffer, kMostBuffer),
        .samplingInterval = static_cast<uint64_t>(period_.count()),  // A cycle is about as long.
        .triggerMode = has_timer_ ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
                                  : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
    cupti_.Check(cupti_.configure(&configure));
    auto start = GPUREC_SIZED(CUpti_PmSampling_Start_Params, .pPmSamplingObject = sampling_.get());
    cupti_.Check(cupti_.start(&start));
    decoded_ = cuptis_clock.Now();
    skips_next_ = true;  // The first is dated from before counting began.
  }

  // False if the GPU's buffer has overflowed.
  bool Decode(uint32_t room) {
    auto size = GPUREC_SIZED(CUpti_PmSampling_GetCounterDataSize_Params,
                             .pPmSamplingObject = sampling_.get(), .pMetricNames = names_.data(),
                             .numMetrics = names_.size(), .maxSamples = room);
    cupti_.Check(cupti_.size_data(&size));
    data_.resize(size.counterDataSize);
    auto clear = GPUREC_SIZED(CUpti_PmSampling_CounterDataImage_Initialize_Params,
                              .pPmSamplingObject = sampling_.get(), .counterDataSize = data_.size(),
                              .pCounterData = data_.data());
    cupti_.Check(cupti_.clear_data(&clear));
    auto decode =
        GPUREC_SIZED(CUpti_PmSampling_DecodeData_Params, .pPmSamplingObject = sampling_.get(),
                     .pCounterDataImage = data_.data(), .counterDataImageSize = data_.size());
    const CUptiResult result = cupti_.decode(&decode);
    if (decode.overflow != 0 || result == CUPTI_ERROR_OUT_OF_MEMORY) return false;
    cupti_.Check(result);
    return true;
  }

  uint64_t MissingUntil(Time time) {
    if (!accounted_ || time <= *accounted_) return 0;
    const int64_t missing = (time - *accounted_ + (period_ / 2)) / period_;
    *accounted_ += missing * period_;
    return static_cast<uint64_t>(missing);
  }

  // Returns how many are missing before them and among them.
  uint64_t Evaluate(std::vector<MetricSample>& samples) {
    auto info =
        GPUREC_SIZED(CUpti_PmSampling_GetCounterDataInfo_Params, .pCounterDataImage = data_.data(),
                     .counterDataImageSize = data_.size());
    cupti_.Check(cupti_.count_samples(&info));
    std::vector<double> values(names_.size());
    uint64_t lost = 0;
    for (size_t index = 0; index < info.numCompletedSamples; ++index) {
      if (std::exchange(skips_next_, false)) continue;
      auto times =
          GPUREC_SIZED(CUpti_PmSampling_CounterData_GetSampleInfo_Params,
                       .pPmSamplingObject = sampling_.get(), .pCounterDataImage = data_.data(),
                       .counterDataImageSize = data_.size(), .sampleIndex = index);
      cupti_.Check(cupti_.get_times(&times));
      const Time start = TimeFromNs(static_cast<int64_t>(times.startTimestamp));
      const Time end = TimeFromNs(static_cast<int64_t>(times.endTimestamp));
      // Where the room has run out, one has times that cannot be.
      if (end <= start || end - start > 4 * period_ || end <= accounted_) continue;
      auto evaluate = GPUREC_SIZED(
          CUpti_Profiler_Host_EvaluateToGpuValues_Params, .pHostObject = plan_.host.get(),
          .pCounterDataImage = data_.data(), .counterDataImageSize = data_.size(),
          .rangeIndex = index, .ppMetricNames = names_.data(), .numMetrics = names_.size(),
          .pMetricValues = values.data());
      cupti_.Check(cupti_.evaluate(&evaluate));
      MetricSample& sample = samples.emplace_back(start, end);
      for (size_t at = 0; at < values.size(); ++at) Store(sample, fields_[at], values[at]);
      lost += MissingUntil(sample.start);
      accounted_ = sample.end;
    }
    // The rest of one that was cut in two would be taken for all of it.
    skips_next_ |= info.numPopulatedSamples > info.numCompletedSamples;
    return lost;
  }

  const PmFunctions& cupti_;
  size_t device_;
  Duration period_;
  bool has_timer_;
  std::vector<const char*> names_;  // These two of the counters that are taken.
  std::vector<event::Maybe MetricSample::*> fields_;
  Plan plan_;
  std::shared_ptr<CUpti_PmSampling_Object> sampling_;
  Bytes data_;
  Time decoded_;
  bool skips_next_ = true;
  std::optional<Time> accounted_;  // Each sample until then has been given, or counted as lost.
};

}  // namespace

std::unique_ptr<Sampler> OpenCounters(const Target& target) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) throw Error("there is no NVIDIA driver (libcuda.so.1)");
  const DriverFunctions driver{library};
  const CUdevice device = FindDevice(driver, target.uuid);
  int version = 0;
  int major = 0;
  int minor = 0;
  driver.get_version(&version);
  driver.get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver.get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return std::make_unique<CounterSampler>(LoadCupti(target, version / 1000), device, target.period,
                                          std::pair(major, minor) > std::pair(8, 0));
}

}  // namespace gpurec::metrics
