// What a zone on a CUDA stream costs the thread that records it, against its two native records.

#include <gpurec/cuda.h>
#include <gpurec/gpurec.hpp>

#include <iostream>

#include "../paired.h"
#include "workloads/cuda_module.h"

int main() try {
  using workload::Check;
  constexpr int kZones = 200;
  const gpurec::Buffer buffer(gpurec_buffer_create());
  const gpurec_session_options options{.size = sizeof(options),
                                       .sink = gpurec_buffer_sink(buffer.get())};
  if (gpurec_session_start(&options) != GPUREC_OK) throw std::runtime_error(gpurec_last_error());

  const workload::CudaModule module;
  CUstream native = nullptr;
  Check(cuStreamCreate(&native, CU_STREAM_NON_BLOCKING));
  std::vector<CUevent> events(size_t{2} * kZones);
  for (CUevent& event : events) Check(cuEventCreate(&event, CU_EVENT_DEFAULT));
  gpurec_device device;
  gpurec_cuda_device(native, &device);
  const gpurec::Stream stream = gpurec::MakeStream(device, "bench");
  const gpurec::List list = gpurec::MakeList(stream);
  if (!list) throw std::runtime_error(gpurec_last_error());

  const auto zones = [&] {
    for (int done = 0; done < kZones; ++done) {
      GPUREC_STREAM_ZONE(list.get(), GPUREC_VERBOSITY_COARSE, "zone");
    }
  };
  const auto records = [&] {
    for (CUevent event : events) cuEventRecord(event, native);
  };
  const auto time_zones = [&] {
    const double ns = bench::Time(zones, kZones);
    if (gpurec_list_collect(list.get(), GPUREC_WAIT) != GPUREC_OK) {
      throw std::runtime_error(gpurec_last_error());
    }
    return ns;
  };
  const auto time_records = [&] {
    const double ns = bench::Time(records, kZones);
    Check(cuStreamSynchronize(native));
    return ns;
  };
  bench::Paired("Stream zone", time_zones, "two event records", time_records);
  return gpurec_session_stop();
} catch (const std::exception& error) {
  std::cerr << "stream_zone: " << error.what() << '\n';
  return 1;
}
