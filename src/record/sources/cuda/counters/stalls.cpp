#include "record/sources/cuda/counters/stalls.h"

#include <array>
#include <span>

namespace gpurec::cuda {
namespace {

// Each multiprocessor looks at one warp in two to the power of this many cycles.
constexpr uint32_t kSamplingPeriod = 17;

constexpr size_t kInstructionsInABatch = 4096;
constexpr size_t kHardwareBufferBytes = 128 * kMiB;

// A program that is killed keeps what was taken until then.
constexpr auto kPollPeriod = std::chrono::seconds(1);

// "long_scoreboard" for "smsp__pcsamp_warps_issue_stalled_long_scoreboard". Empty for the counts
// that are sums or parts of others.
std::string_view ReasonIn(std::string_view name) {
  constexpr std::string_view kStem = "smsp__pcsamp_warps_issue_stalled_";
  return name.starts_with(kStem) && !name.ends_with("_not_issued") ? name.substr(kStem.size()) : "";
}

}  // namespace

void Stalls::Batch::Prepare(size_t reason_count) {
  instructions.resize(kInstructionsInABatch);
  samples.resize(kInstructionsInABatch * reason_count);
  for (size_t index = 0; index < instructions.size(); ++index) {
    instructions[index] = {.size = sizeof(CUpti_PCSamplingPCData),
                           .stallReason = &samples[index * reason_count]};
  }
  data = {
      .size = sizeof(data), .collectNumPcs = instructions.size(), .pPcData = instructions.data()};
}

void Stalls::Enable(CUcontext context, CUdevice device) {
  CUpti_PCSamplingEnableParams enable{.size = CUpti_PCSamplingEnableParamsSize, .ctx = context};
  parts().cupti.Check(functions_.enable(&enable), "switch on PC sampling");
  try {
    Sampling& sampling = samplings_[context];
    sampling.device = parts().devices.Find(static_cast<uint32_t>(device));
    sampling.architecture = parts().recorder.Intern(parts().driver.ArchitectureOf(device));
    sampling.next_poll = parts().recorder.clock().Now() + kPollPeriod;
    Configure(context, sampling);
    CUpti_PCSamplingStartParams start{.size = CUpti_PCSamplingStartParamsSize, .ctx = context};
    parts().cupti.Check(functions_.start(&start), "start PC sampling");
  } catch (const std::exception&) {
    Disable(context);
    throw;
  }
}

void Stalls::Configure(CUcontext context, Sampling& sampling) {
  const Cupti& cupti = parts().cupti;
  size_t count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams ask{.size = CUpti_PCSamplingGetNumStallReasonsParamsSize,
                                               .ctx = context,
                                               .numStallReasons = &count};
  cupti.Check(functions_.count_reasons(&ask), "count the reasons for stalls");
  std::vector<uint32_t> numbers(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> room(count);
  std::vector<char*> names(count);
  for (size_t index = 0; index < count; ++index) names[index] = room[index].data();
  CUpti_PCSamplingGetStallReasonsParams list{.size = CUpti_PCSamplingGetStallReasonsParamsSize,
                                             .ctx = context,
                                             .numStallReasons = count,
                                             .stallReasonIndex = numbers.data(),
                                             .stallReasons = names.data()};
  cupti.Check(functions_.get_reasons(&list), "list the reasons for stalls");
  for (size_t index = 0; index < count; ++index) {
    if (const std::string_view reason = ReasonIn(names[index]); !reason.empty())
      sampling.reasons[numbers[index]] = parts().recorder.Intern(reason);
  }
  sampling.batch.Prepare(count);

  auto settings = std::to_array<CUpti_PCSamplingConfigurationInfo>({
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD,
       .attributeData = {.samplingPeriodData = {kSamplingPeriod}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON,
       .attributeData = {.stallReasonData = {count, numbers.data()}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE,
       .attributeData = {.hardwareBufferSizeData = {kHardwareBufferBytes}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE,
       .attributeData = {.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER,
       .attributeData = {.samplingDataBufferData = {&sampling.batch.data}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL,
       .attributeData = {.enableStartStopControlData = {1}}},
  });
  CUpti_PCSamplingConfigurationInfoParams configure{
      .size = CUpti_PCSamplingConfigurationInfoParamsSize,
      .ctx = context,
      .numAttributes = settings.size(),
      .pPCSamplingConfigurationInfo = settings.data()};
  cupti.Check(functions_.configure(&configure), "set up PC sampling");
}

void Stalls::Poll(CUcontext context) {
  Sampling& sampling = samplings_.at(context);
  const Time now = parts().recorder.clock().Now();
  if (now < sampling.next_poll) return;
  sampling.next_poll = now + kPollPeriod;
  Take(context, sampling);
}

void Stalls::Flush(CUcontext context) {
  CUpti_PCSamplingStopParams stop{.size = CUpti_PCSamplingStopParamsSize, .ctx = context};
  parts().cupti.Check(functions_.stop(&stop), "stop PC sampling");
  Take(context, samplings_.at(context));
}

CUptiResult Stalls::Disable(CUcontext context) {
  CUpti_PCSamplingDisableParams disable{.size = CUpti_PCSamplingDisableParamsSize, .ctx = context};
  return functions_.disable(&disable);
}

// A stop fills the batch by itself, so that is emptied before more is asked for.
void Stalls::Take(CUcontext context, Sampling& sampling) {
  CUpti_PCSamplingData& data = sampling.batch.data;
  CUpti_PCSamplingGetDataParams get{
      .size = CUpti_PCSamplingGetDataParamsSize, .ctx = context, .pcSamplingData = &data};
  const auto write = [&] {
    for (const auto& instruction : std::span(data.pPcData, data.totalNumPcs))
      Write(instruction, sampling);
    if (data.droppedSamples > 0)
      parts().recorder.Lose(event::LossKind::kStallsDropped, data.droppedSamples);
    data.totalNumPcs = data.droppedSamples = 0;
  };
  write();
  do {
    const CUptiResult result = functions_.get_data(&get);
    if (data.hardwareBufferFull != 0) {
      throw Error("the GPU took them faster than CUPTI read them; give the program another core");
    }
    parts().cupti.Check(result, "hand over the samples");
    write();
  } while (data.remainingNumPcs > 0);
}

void Stalls::Write(const CUpti_PCSamplingPCData& instruction, const Sampling& sampling) {
  if (instruction.functionName == nullptr || !cubins().Wants(instruction.functionName)) return;
  const auto [place, fresh] =
      places_.try_emplace({instruction.cubinCrc, instruction.functionIndex, instruction.pcOffset});
  if (fresh) {
    place->second = cubins().Locate(static_cast<uint32_t>(instruction.cubinCrc),
                                    instruction.functionName, instruction.pcOffset);
  }
  recorder::Recorder& recorder = parts().recorder;
  event::StallGain gain{.time = recorder.clock().Now(),
                        .device = sampling.device,
                        .architecture = sampling.architecture,
                        .function = recorder.Intern(instruction.functionName),
                        .file = place->second.file,
                        .line = place->second.line};
  for (const auto [number, samples] :
       std::span(instruction.stallReason, instruction.stallReasonCount)) {
    const auto reason = sampling.reasons.find(number);
    if (samples == 0 || reason == sampling.reasons.end()) continue;
    gain.reason = reason->second;
    gain.samples = samples;
    if (!parts().drain.Write(gain)) recorder.Lose(event::LossKind::kCounterRingFull, 1);
  }
}

}  // namespace gpurec::cuda
