#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>

// The driver API with PTX, so that one binary runs on a GPU and on the stand-in, with no nvcc.
namespace workload {

inline void Check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

// "tick" and "tock" do nothing, "busy" takes 50 microseconds, "fault" makes a bad write, and "spin"
// never ends.
struct CudaModule {
  static constexpr const char* kPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry tick() { ret; }
.visible .entry tock() { ret; }
.visible .entry fault() { .reg .u64 to; mov.u64 to, 8; st.global.u64 [to], to; ret; }
.visible .entry busy() {
  .reg .u64 now, until;
  .reg .pred again;
  mov.u64 until, %globaltimer;
  add.u64 until, until, 50000;
LOOP:
  mov.u64 now, %globaltimer;
  setp.lt.u64 again, now, until;
  @again bra LOOP;
  ret;
}
.visible .entry spin() {
  .reg .u64 now;
  .reg .pred again;
LOOP:
  mov.u64 now, %globaltimer;
  setp.ne.u64 again, now, 0;
  @again bra LOOP;
  ret;
}
)";

  CUcontext context = nullptr;
  CUmodule module = nullptr;

  CudaModule() {
    Check(cuInit(0));
    Check(cuDevicePrimaryCtxRetain(&context, 0));
    Check(cuCtxSetCurrent(context));
    Check(cuModuleLoadData(&module, kPtx));
    // Loading a kernel for the first time would wait for one that spins.
    for (const char* name : {"tick", "tock", "busy", "spin"}) Function(name);
  }

  CUfunction Function(const std::string& name) const {
    CUfunction function = nullptr;
    Check(cuModuleGetFunction(&function, module, name.c_str()));
    return function;
  }
};

}  // namespace workload
