// CUPTI's SASS metrics, with the errors that its header lists for calls out of order. Every kernel
// has the same four instructions, whatever its code: see kProgram.

#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <array>
#include <cstring>
#include <map>
#include <set>

#include "stand_ins/cuda/modules/modules.h"

using namespace stand_in;

namespace {

struct Instruction {
  uint32_t line;
  uint64_t warp_runs;  // For each warp,
  uint64_t lane_runs;  // and over its 32 lanes.
};

constexpr std::array<Instruction, 4> kProgram{{{7, 1, 32}, {9, 10, 160}, {9, 10, 40}, {10, 0, 0}}};
constexpr uint32_t kInstructionBytes = 16;
constexpr uint64_t kWarps = 0x51;
constexpr uint64_t kThreads = 0x52;

using Launched = std::map<std::pair<uint32_t, std::string>, uint64_t>;  // Warps, by cubin and name.

struct State {
  bool initialized = false;
  std::set<uint32_t> configured;
  std::map<CUcontext, Launched> enabled;
};

State& state = *new State();  // NOLINT(bugprone-throwing-static-initialization)

uint32_t CrcOf(std::string_view cubin) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(cubin));
}

CUptiResult Require(bool holds) { return holds ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION; }

}  // namespace

void stand_in::CountInstructions(const std::string& cubin, const std::string& kernel,
                                 unsigned threads) {
  SampleStalls(CrcOf(cubin), kernel);
  const auto found = state.enabled.find(Current());
  if (found == state.enabled.end()) return;
  // A kernel that is timed runs without the patches, and its counts stay 0.
  found->second[{CrcOf(cubin), kernel}] += TheHooks().times_kernels ? 0 : threads / 32;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*pParams*/) {
  state.initialized = !Mode("unprivileged");
  return state.initialized ? CUPTI_SUCCESS : CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* chip) {
  chip->pChipName = "GH100";
  return state.initialized ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* asked) {
  const std::string_view name = asked->pMetricName;
  if (name == "smsp__sass_inst_executed") asked->metric.metricId = kWarps;
  if (name == "smsp__sass_thread_inst_executed_pred_on") asked->metric.metricId = kThreads;
  return Require(asked->metric.metricId != 0);
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params* config) {
  return Require(state.configured.insert(config->deviceIndex).second);
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params* enable) {
  CUdevice device = 0;
  cuCtxGetDevice(&device);
  return Require(state.configured.contains(static_cast<uint32_t>(device)) &&
                 state.enabled.try_emplace(enable->ctx).second);
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params* disable) {
  return Require(state.enabled.erase(disable->ctx) == 1);
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* sizes) {
  if (!state.enabled.contains(sizes->ctx)) return CUPTI_ERROR_INVALID_OPERATION;
  sizes->numOfPatchedInstructionRecords = state.enabled[sizes->ctx].size() * kProgram.size() * 2;
  sizes->numOfInstances = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* flush) {
  if (!state.enabled.contains(flush->ctx)) return CUPTI_ERROR_INVALID_OPERATION;
  CUpti_SassMetrics_Data* record = flush->pMetricsData;
  for (const auto& [key, warps] : state.enabled[flush->ctx]) {
    for (const uint64_t metric : {kWarps, kThreads}) {
      for (uint32_t index = 0; index < kProgram.size(); ++index, ++record) {
        const Instruction& one = kProgram[index];
        record->cubinCrc = key.first;
        record->functionName = key.second.c_str();
        record->pcOffset = index * kInstructionBytes;
        *record->pInstanceValues = {metric,
                                    warps * (metric == kWarps ? one.warp_runs : one.lane_runs)};
      }
    }
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* sum) {
  sum->cubinCrc = CrcOf({static_cast<const char*>(sum->cubin), sum->cubinSize});
  return CUPTI_SUCCESS;
}

// As the real one does, it reports success for an instruction that has no line.
CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* place) {
  if (Mode("no_lines")) return CUPTI_SUCCESS;
  place->lineNumber = kProgram.at(place->pcOffset / kInstructionBytes).line;
  place->dirName = strdup("/source");
  place->fileName = strdup((std::string(place->functionName) + ".py").c_str());
  return CUPTI_SUCCESS;
}
