// CUPTI's PC sampling. Each launch adds the samples that an H100 gave for the three busiest lines
// of programs/jobs/chase.cu, at the first three instructions of sass.cpp.

#include <cupti_pcsampling.h>

#include <array>
#include <cstring>
#include <deque>
#include <set>
#include <span>
#include <utility>

#include "stand_ins/cuda/modules/modules.h"

using namespace stand_in;

namespace {

constexpr std::array kReasons{"smsp__pcsamp_sample_count",
                              "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                              "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
                              "smsp__pcsamp_warps_issue_stalled_wait"};

// For each instruction and reason, in thousands.
constexpr std::array<std::array<uint32_t, kReasons.size()>, 3> kSamples{
    {{15, 0, 0, 15}, {2147, 2147, 2100, 0}, {39, 0, 0, 39}}};

struct Sampled {
  uint32_t crc;
  const std::string* kernel;
  uint32_t instruction;
};

struct State {
  bool enabled = false;
  bool started = false;
  CUpti_PCSamplingData* own = nullptr;  // Which a stop fills.
  std::set<std::string> kernels;
  std::deque<Sampled> waiting;
};

State& state = *new State();  // NOLINT(bugprone-throwing-static-initialization)

CUptiResult Require(bool holds) { return holds ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION; }

// Only two at a time, so that it takes several.
CUptiResult Fill(CUpti_PCSamplingData& data) {
  for (data.totalNumPcs = 0; data.totalNumPcs < 2 && !state.waiting.empty();
       state.waiting.pop_front()) {
    const auto [crc, kernel, instruction] = state.waiting.front();
    CUpti_PCSamplingPCData& row = data.pPcData[data.totalNumPcs++];
    row.cubinCrc = crc;
    row.functionName = const_cast<char*>(kernel->c_str());
    row.pcOffset = uint64_t{16} * instruction;
    row.stallReasonCount = kReasons.size();
    for (uint32_t reason = 0; reason < kReasons.size(); ++reason)
      row.stallReason[reason] = {reason, kSamples.at(instruction).at(reason)};
  }
  data.remainingNumPcs = state.waiting.size();
  return CUPTI_SUCCESS;
}

}  // namespace

void stand_in::SampleStalls(uint32_t crc, const std::string& kernel) {
  for (uint32_t index = 0; index < kSamples.size() && state.started; ++index)
    state.waiting.push_back({crc, &*state.kernels.insert(kernel).first, index});
}

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams*) {
  if (Mode("unprivileged")) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  return Require(!std::exchange(state.enabled, true));
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams*) {
  return Require(std::exchange(state.enabled, false));
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* asked) {
  *asked->numStallReasons = kReasons.size();
  return Require(state.enabled);
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* asked) {
  for (uint32_t reason = 0; reason < kReasons.size(); ++reason) {
    asked->stallReasonIndex[reason] = reason;
    std::strncpy(asked->stallReasons[reason], kReasons.at(reason),
                 CUPTI_STALL_REASON_STRING_SIZE - 1);
  }
  return Require(state.enabled);
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* given) {
  for (const auto& one : std::span(given->pPCSamplingConfigurationInfo, given->numAttributes)) {
    if (one.attributeType != CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
      continue;
    state.own = static_cast<CUpti_PCSamplingData*>(
        one.attributeData.samplingDataBufferData.samplingDataBuffer);
  }
  return Require(state.enabled);
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams*) {
  return Require(state.enabled && !std::exchange(state.started, true));
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams*) {
  return std::exchange(state.started, false) ? Fill(*state.own) : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* asked) {
  return Fill(*static_cast<CUpti_PCSamplingData*>(asked->pcSamplingData));
}

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
