#include <gpurec/cuda.h>

#include <array>

#include "queue.h"

namespace {

// x[blockIdx.x] *= 2
constexpr const char* kPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry twice(.param .u64 x) {
  .reg .u32 block;
  .reg .u64 address;
  .reg .f32 value;
  ld.param.u64 address, [x];
  mov.u32 block, %ctaid.x;
  mad.wide.u32 address, block, 4, address;
  ld.f32 value, [address];
  add.f32 value, value, value;
  st.f32 [address], value;
  ret;
})";

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(size_t floats) {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    Check(cuInit(0));
    Check(cuDevicePrimaryCtxRetain(&context, 0));
    Check(cuCtxSetCurrent(context));
    Check(cuModuleLoadData(&module, kPtx));
    Check(cuModuleGetFunction(&kernel_, module, "twice"));
    Check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
    Check(cuMemAlloc(&arena_, floats * sizeof(float)));
  }

  gpurec_device TracingDevice() override {
    gpurec_device device;
    gpurec_cuda_device(stream_, &device);
    return device;
  }

  const char* Address() const override {
    return reinterpret_cast<const char*>(arena_);  // NOLINT(performance-no-int-to-ptr)
  }

  void Write(size_t offset, std::span<const float> values) override {
    Check(cuMemcpyHtoDAsync(At(offset), values.data(), values.size_bytes(), stream_));
  }

  void Double(size_t offset, size_t count) override {
    CUdeviceptr first = At(offset);
    std::array<void*, 1> arguments{&first};
    Check(cuLaunchKernel(kernel_, static_cast<unsigned>(count), 1, 1, 1, 1, 1, 0, stream_,
                         arguments.data(), nullptr));
  }

  void ReadAndWait(size_t offset, std::span<float> values) override {
    Check(cuMemcpyDtoHAsync(values.data(), At(offset), values.size_bytes(), stream_));
    Check(cuStreamSynchronize(stream_));
  }

 private:
  CUdeviceptr At(size_t offset) const { return arena_ + (offset * sizeof(float)); }

  CUfunction kernel_ = nullptr;
  CUstream stream_ = nullptr;
  CUdeviceptr arena_ = 0;
};

}  // namespace

std::unique_ptr<Queue> OpenQueue(size_t floats) { return std::make_unique<CudaQueue>(floats); }
