/* The kernels of the HSA workloads, for clang's amdgcn target. None takes an argument. */

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void

#define WITH_STACK(name, bytes)                  \
  KERNEL name(void) {                            \
    volatile char stack[bytes];                  \
    stack[__builtin_amdgcn_workitem_id_x()] = 1; \
  }

KERNEL tick(void) {}
KERNEL tock(void) {}

KERNEL spin(void) {
  for (;;) __builtin_amdgcn_s_sleep(127);
}

WITH_STACK(shallow, 256)
WITH_STACK(deep, 2048)
WITH_STACK(deeper, 4096)
WITH_STACK(huge, 32768)
WITH_STACK(hopeless, 120000)
