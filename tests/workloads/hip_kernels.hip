// The kernels of the HIP workloads. tests/stand_ins/kfd/kernels.cpp does what they do.

#include "workloads/hip_api.h"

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
