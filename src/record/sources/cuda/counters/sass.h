#pragma once

#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <map>
#include <memory>

#include "record/sources/cuda/counters/driver.h"
#include "record/sources/cuda/counters/gate.h"
#include "record/sources/cuda/counters/method.h"
#include "record/sources/cuda/cupti/library.h"
#include "record/sources/cuda/devices.h"

namespace gpurec::cuda {

// Counts machine instructions with CUPTI's SASS metrics, which patch a kernel when it is first
// launched. They are on for a whole context, so the launch of a kernel that the filter leaves out
// waits for the context, collects, and switches them off. It has no tables: Find collects.
// Ownership: borrows its arguments.
class Sass final : public CountingMethod {
 public:
  // `kernels` is the filter, with commas. Throws Error if CUPTI is too old.
  Sass(const Cupti& cupti, const CounterDriver& driver, CounterGate& gate, Devices& devices,
       recorder::Recorder& recorder, counters::Drain& drain, std::string_view kernels);

  counters::Status Find(std::vector<counters::Table>& tables) noexcept override;
  counters::Status Copy(const counters::Table& table, counters::Address from,
                        std::span<uint8_t> to) noexcept override;

  void OnCubin(CUcontext context, uint32_t id, ByteView cubin) override;
  void OnCubinGone(CUcontext context, uint32_t id) override;
  void BeforeLaunch(CUcontext context, const char* name) override;
  bool HasCounts(CUmodule module) override;
  void Synchronize() override {}

 private:
  struct Functions {
    void* library;
    GPUREC_VENDOR_FUNCTION(initialize, cuptiProfilerInitialize);
    GPUREC_VENDOR_FUNCTION(get_chip, cuptiDeviceGetChipName);
    GPUREC_VENDOR_FUNCTION(get_metric, cuptiSassMetricsGetProperties);
    GPUREC_VENDOR_FUNCTION(configure, cuptiSassMetricsSetConfig);
    GPUREC_VENDOR_FUNCTION(enable, cuptiSassMetricsEnable);
    GPUREC_VENDOR_FUNCTION(disable, cuptiSassMetricsDisable);
    GPUREC_VENDOR_FUNCTION(get_sizes, cuptiSassMetricsGetDataProperties);
    GPUREC_VENDOR_FUNCTION(flush, cuptiSassMetricsFlushData);
    GPUREC_VENDOR_FUNCTION(get_crc, cuptiGetCubinCrc);
    GPUREC_VENDOR_FUNCTION(get_line, cuptiGetSassToSourceCorrelation);
  };

  struct Gpu {
    event::DeviceId id{};
    event::NameId architecture{};
    uint64_t warps_metric = 0;
    uint64_t threads_metric = 0;
  };

  struct Cubin {
    Bytes bytes;
    std::optional<uint32_t> crc;  // Under `mutex_`.
  };

  struct Place {
    event::NameId file{};
    uint32_t line = 0;
  };

  bool Wants(std::string_view text) const;
  const Gpu& Configure(CUdevice device);
  void Enable(CUcontext context);
  void Collect(CUcontext context);
  void Flush(CUcontext context, const Gpu& gpu);
  void Write(const CUpti_SassMetrics_Data& record, size_t values, const Gpu& gpu);
  Place Locate(const CUpti_SassMetrics_Data& record);
  std::shared_ptr<Cubin> FindCubin(uint32_t crc);
  template <class Work>
  void Trying(Work work);

  const Cupti& cupti_;
  Functions functions_{cupti_.library};
  const CounterDriver& driver_;
  CounterGate& gate_;
  Devices& devices_;
  recorder::Recorder& recorder_;
  counters::Drain& drain_;
  std::vector<std::string> kernels_;

  std::mutex cubins_mutex_;
  std::map<std::pair<CUcontext, uint32_t>, std::shared_ptr<Cubin>> cubins_;

  std::mutex mutex_;  // Guards the rest. Launches wait for it while another thread collects.
  bool broken_ = false;
  std::map<CUdevice, Gpu> gpus_;
  std::map<CUcontext, const Gpu*> enabled_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Place> places_;  // Cubin, function, offset.
};

}  // namespace gpurec::cuda
