#pragma once

#include <cupti_pcsampling.h>

#include <map>
#include <tuple>

#include "record/sources/cuda/counters/machine_code.h"

namespace gpurec::cuda {

// Samples where warps are, and why they wait there, with CUPTI's PC sampling. No code is changed.
// It samples every kernel from the first that is wanted, and keeps the samples of those that are.
class Stalls final : public MachineCodeMethod {
 public:
  explicit Stalls(const Parts& parts) : MachineCodeMethod(parts, "samples of stalls", false) {}

 private:
  struct Functions {
    void* library;
    GPUREC_VENDOR_FUNCTION(enable, cuptiPCSamplingEnable);
    GPUREC_VENDOR_FUNCTION(disable, cuptiPCSamplingDisable);
    GPUREC_VENDOR_FUNCTION(count_reasons, cuptiPCSamplingGetNumStallReasons);
    GPUREC_VENDOR_FUNCTION(get_reasons, cuptiPCSamplingGetStallReasons);
    GPUREC_VENDOR_FUNCTION(configure, cuptiPCSamplingSetConfigurationAttribute);
    GPUREC_VENDOR_FUNCTION(start, cuptiPCSamplingStart);
    GPUREC_VENDOR_FUNCTION(stop, cuptiPCSamplingStop);
    GPUREC_VENDOR_FUNCTION(get_data, cuptiPCSamplingGetData);
  };

  // Room for CUPTI to hand instructions over in. It may not move.
  struct Batch {
    void Prepare(size_t reason_count);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> instructions;
    std::vector<CUpti_PCSamplingStallReason> samples;
  };

  // Of one context.
  struct Sampling {
    event::DeviceId device{};
    event::NameId architecture{};
    std::map<uint32_t, event::NameId> reasons;  // Those that we keep, by CUPTI's number.
    Batch batch;
    Time next_poll;
  };

  void Enable(CUcontext context, CUdevice device) override;
  void Poll(CUcontext context) override;
  void Flush(CUcontext context) override;
  CUptiResult Disable(CUcontext context) override;

  void Configure(CUcontext context, Sampling& sampling);
  void Take(CUcontext context, Sampling& sampling);
  void Write(const CUpti_PCSamplingPCData& instruction, const Sampling& sampling);

  Functions functions_{parts().cupti.library};
  std::map<CUcontext, Sampling> samplings_;
  std::map<std::tuple<uint64_t, uint32_t, uint64_t>, Cubins::Place> places_;
};

}  // namespace gpurec::cuda
