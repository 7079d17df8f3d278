#include "record/sources/cuda/counters/sass.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"
#include "record/recorder/guest.h"

namespace gpurec::cuda {
namespace {

using counters::Status;

constexpr const char* kWarpsMetric = "smsp__sass_inst_executed";

// Without the suffix, it would count the lanes that a branch has predicated off.
constexpr const char* kThreadsMetric = "smsp__sass_thread_inst_executed_pred_on";

constexpr size_t kMetrics = 2;

}  // namespace

Sass::Sass(const Cupti& cupti, const CounterDriver& driver, CounterGate& gate, Devices& devices,
           recorder::Recorder& recorder, counters::Drain& drain, std::string_view kernels)
    : cupti_(cupti),
      driver_(driver),
      gate_(gate),
      devices_(devices),
      recorder_(recorder),
      drain_(drain),
      kernels_(Split(kernels, ',')) {}

bool Sass::Wants(std::string_view text) const {
  return kernels_.empty() || std::ranges::any_of(kernels_, [&](const std::string& part) {
           return text.find(part) != std::string_view::npos;
         });
}

// Lines are looked up in the cubin, which CUPTI lends only for this call.
void Sass::OnCubin(CUcontext context, uint32_t id, ByteView cubin) {
  if (!Wants({reinterpret_cast<const char*>(cubin.data()), cubin.size()})) return;
  const std::scoped_lock lock(cubins_mutex_);
  std::shared_ptr<Cubin>& kept = cubins_[{context, id}];
  if (!kept) kept = std::make_shared<Cubin>(Cubin{.bytes = {cubin.begin(), cubin.end()}});
}

void Sass::OnCubinGone(CUcontext context, uint32_t id) {
  const std::scoped_lock lock(cubins_mutex_);
  cubins_.erase({context, id});
}

// After one failure, kernels run unpatched.
template <class Work>
void Sass::Trying(Work work) {
  try {
    work();
  } catch (const Error& error) {
    broken_ = true;
    recorder_.Note(std::string("SASS counters are missing: ") + error.what());
  }
}

void Sass::BeforeLaunch(CUcontext context, const char* name) {
  if (context == nullptr || gate_.exited || !gate_.MayWait()) return;
  if (name == nullptr && !kernels_.empty()) return;  // A graph may hold kernels of both sorts.
  const bool wanted = name == nullptr || Wants(name);
  const std::scoped_lock lock(mutex_);
  if (wanted == enabled_.contains(context) || (wanted && broken_)) return;
  Trying([&] { wanted ? Enable(context) : Collect(context); });
}

bool Sass::HasCounts(CUmodule /*module*/) {
  if (gate_.exited) return false;
  const std::scoped_lock lock(mutex_);
  return !enabled_.empty();
}

Status Sass::Find(std::vector<counters::Table>& /*tables*/) noexcept {
  if (!gate_.MayWait()) return Status::Failed("a graph was being captured; drain outside of that");
  recorder::Guarded(recorder_, [this] {
    const std::scoped_lock lock(mutex_);
    while (!enabled_.empty()) Trying([this] { Collect(enabled_.begin()->first); });
  });
  return Status::Done();
}

Status Sass::Copy(const counters::Table& /*table*/, counters::Address /*from*/,
                  std::span<uint8_t> /*to*/) noexcept {
  return Status::Skipped();
}

const Sass::Gpu& Sass::Configure(CUdevice device) {
  if (const auto found = gpus_.find(device); found != gpus_.end()) return found->second;
  if (gpus_.empty()) {
    CUpti_Profiler_Initialize_Params start{CUpti_Profiler_Initialize_Params_STRUCT_SIZE};
    cupti_.Check(functions_.initialize(&start), "start its profiler");
  }
  const auto ordinal = static_cast<uint32_t>(device);
  CUpti_Device_GetChipName_Params chip{.structSize = CUpti_Device_GetChipName_Params_STRUCT_SIZE,
                                       .deviceIndex = ordinal};
  cupti_.Check(functions_.get_chip(&chip), "name the GPU's chip");
  const auto find = [&](const char* name) -> CUpti_SassMetrics_Config {
    CUpti_SassMetrics_GetProperties_Params metric{
        .structSize = CUpti_SassMetrics_GetProperties_Params_STRUCT_SIZE,
        .pChipName = chip.pChipName,
        .pMetricName = name};
    cupti_.Check(functions_.get_metric(&metric), "find the SASS metrics");
    return {metric.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
  };
  std::array<CUpti_SassMetrics_Config, kMetrics> metrics{find(kWarpsMetric), find(kThreadsMetric)};
  CUpti_SassMetricsSetConfig_Params config{
      .structSize = CUpti_SassMetricsSetConfig_Params_STRUCT_SIZE,
      .numOfMetricConfig = metrics.size(),
      .pConfigs = metrics.data(),
      .deviceIndex = ordinal};
  cupti_.Check(functions_.configure(&config), "set up the SASS metrics");
  return gpus_[device] = {.id = devices_.Find(ordinal),
                          .architecture = recorder_.Intern(driver_.ArchitectureOf(device)),
                          .warps_metric = metrics[0].metricId,
                          .threads_metric = metrics[1].metricId};
}

void Sass::Enable(CUcontext context) {
  const ContextScope scope(driver_, context);
  CUdevice device = 0;
  if (!scope || driver_.get_device(&device) != CUDA_SUCCESS) return;
  const Gpu& gpu = Configure(device);
  CUpti_SassMetricsEnable_Params enable{.structSize = CUpti_SassMetricsEnable_Params_STRUCT_SIZE,
                                        .ctx = context,
                                        .enableLazyPatching = 1};
  cupti_.Check(functions_.enable(&enable), "switch on the SASS metrics");
  enabled_[context] = &gpu;
}

// Always ends with the metrics off, so that nothing depends on whether a flush resets them.
void Sass::Collect(CUcontext context) {
  const Gpu& gpu = *enabled_.extract(context).mapped();
  const ContextScope scope(driver_, context);
  CUpti_SassMetricsDisable_Params disable{.structSize = CUpti_SassMetricsDisable_Params_STRUCT_SIZE,
                                          .ctx = context};
  try {
    const CUresult result = scope ? driver_.synchronize() : scope.result();
    if (result != CUDA_SUCCESS) {
      throw Error(std::string("the context has failed (") + driver_.NameOf(result) +
                  "); call gpurec_counters_drain before whatever fails");
    }
    Flush(context, gpu);
  } catch (const std::exception&) {
    if (scope) functions_.disable(&disable);
    throw;
  }
  cupti_.Check(functions_.disable(&disable), "switch off the SASS metrics");
}

void Sass::Flush(CUcontext context, const Gpu& gpu) {
  CUpti_SassMetricsGetDataProperties_Params sizes{
      .structSize = CUpti_SassMetricsGetDataProperties_Params_STRUCT_SIZE, .ctx = context};
  cupti_.Check(functions_.get_sizes(&sizes), "size the SASS metrics");
  if (sizes.numOfPatchedInstructionRecords == 0 || sizes.numOfInstances == 0) return;

  const size_t stride = sizes.numOfInstances;
  std::vector<CUpti_SassMetrics_Data> records(sizes.numOfPatchedInstructionRecords);
  std::vector<CUpti_SassMetrics_InstanceValue> values(records.size() * stride);
  for (size_t index = 0; index < records.size(); ++index) {
    records[index] = {.structSize = sizeof(CUpti_SassMetrics_Data),
                      .pInstanceValues = &values[index * stride]};
  }
  CUpti_SassMetricsFlushData_Params flush{
      .structSize = CUpti_SassMetricsFlushData_Params_STRUCT_SIZE,
      .ctx = context,
      .numOfPatchedInstructionRecords = records.size(),
      .numOfInstances = sizes.numOfInstances,
      .pMetricsData = records.data()};
  cupti_.Check(functions_.flush(&flush), "hand over the SASS metrics");
  // Only kernels that are launched are patched, so some instruction has run.
  if (std::ranges::none_of(values, &CUpti_SassMetrics_InstanceValue::value)) {
    throw Error(
        "CUPTI counted nothing, as happens while another tool in the program times kernels; "
        "switch that tool off");
  }
  for (const CUpti_SassMetrics_Data& record : records) {
    if (record.functionName != nullptr) Write(record, stride, gpu);
  }
}

void Sass::Write(const CUpti_SassMetrics_Data& record, size_t values, const Gpu& gpu) {
  event::InstructionGain gain{.time = recorder_.clock().Now(),
                              .code = record.cubinCrc,
                              .device = gpu.id,
                              .architecture = gpu.architecture,
                              .offset = record.pcOffset};
  for (const auto& [metric, value] : std::span(record.pInstanceValues, values)) {
    if (metric == gpu.warps_metric) gain.warps += value;
    if (metric == gpu.threads_metric) gain.threads += value;
  }
  // Each metric comes in a record of its own. An instruction that never ran is written once, to
  // show that it is there.
  const auto [place, fresh] =
      places_.try_emplace({record.cubinCrc, record.functionIndex, record.pcOffset});
  if (!fresh && gain.warps == 0 && gain.threads == 0) return;
  if (fresh) place->second = Locate(record);
  gain.function = recorder_.Intern(record.functionName);
  gain.file = place->second.file;
  gain.line = place->second.line;
  if (!drain_.Write(gain)) recorder_.Lose(event::LossKind::kCounterRingFull, 1);
}

Sass::Place Sass::Locate(const CUpti_SassMetrics_Data& record) {
  const std::shared_ptr<Cubin> cubin = FindCubin(record.cubinCrc);
  if (!cubin) return {};
  CUpti_GetSassToSourceCorrelationParams line{.size = CUpti_GetSassToSourceCorrelationParamsSize,
                                              .cubin = cubin->bytes.data(),
                                              .functionName = record.functionName,
                                              .cubinSize = cubin->bytes.size(),
                                              .pcOffset = record.pcOffset};
  if (functions_.get_line(&line) != CUPTI_SUCCESS) return {};
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> file(line.fileName);
  const std::unique_ptr<char, decltype(release)> folder(line.dirName);
  if (!file) return {};
  const bool relative = *file != '/' && folder && *folder != '\0';
  return {recorder_.Intern(relative ? JoinPath(folder.get(), file.get()) : file.get()),
          line.lineNumber};
}

std::shared_ptr<Sass::Cubin> Sass::FindCubin(uint32_t crc) {
  std::unique_lock lock(cubins_mutex_);
  const auto cubins = cubins_;
  lock.unlock();
  for (const auto& [key, cubin] : cubins) {
    if (!cubin) continue;
    if (!cubin->crc) {
      CUpti_GetCubinCrcParams sum{.size = CUpti_GetCubinCrcParamsSize,
                                  .cubinSize = cubin->bytes.size(),
                                  .cubin = cubin->bytes.data()};
      if (functions_.get_crc(&sum) != CUPTI_SUCCESS) continue;
      cubin->crc = static_cast<uint32_t>(sum.cubinCrc);
    }
    if (cubin->crc == crc) return cubin;
  }
  return nullptr;
}

}  // namespace gpurec::cuda
