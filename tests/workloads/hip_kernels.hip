// The kernels of the HIP workloads. tests/stand_ins/kfd/kernels.cpp does what they do.

// All that the compiler needs of HIP's headers, which are written for AMD's own build of it.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               unsigned long shared_bytes, struct ihipStream_t* stream);

#define KERNEL extern "C" __attribute__((global)) void

#define WITH_STACK(name, bytes)                  \
  KERNEL name() {                                \
    volatile char stack[bytes];                  \
    stack[__builtin_amdgcn_workitem_id_x()] = 1; \
  }

KERNEL tick() {}
KERNEL tock() {}

KERNEL spin() {
  for (;;) __builtin_amdgcn_s_sleep(127);
}

// The counter is taken to run at 100 MHz, as it does from the MI200 on.
KERNEL nap(unsigned microseconds) {
  const auto end = __builtin_readsteadycounter() + (100ULL * microseconds);
  while (__builtin_readsteadycounter() < end) __builtin_amdgcn_s_sleep(1);
}

// For one block. The result tells the order in which kernels, copies and host functions came.
KERNEL mix(unsigned* values, unsigned salt) {
  unsigned& value = values[__builtin_amdgcn_workitem_id_x()];
  value = (value * 31) + salt;
}

WITH_STACK(deep, 2048)
WITH_STACK(deeper, 4096)
WITH_STACK(huge, 32768)
