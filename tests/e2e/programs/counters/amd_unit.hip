// One translation unit of a HIP program, with the kernel NAME. Clang 23 gives each such unit a
// table and registers its shadow with HIP. Clang 22 does the same for a variable that is written
// out. WITH_RUNTIME adds the table of LLVM's device runtime, and NO_TABLE leaves only the shadow.

#define JOIN(a, b) a##b
#define NAMED(prefix, name) JOIN(prefix, name)
#define DEVICE __attribute__((device))

struct dim3 {
  unsigned x, y, z;
};

extern "C" {

int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                    unsigned long shared_bytes, void* stream);

__attribute__((global)) void NAME(int* out) { *out = 1; }

int NAMED(launch_, NAME)(unsigned threads) {
  return hipLaunchKernel((const void*)NAME, {1, 1, 1}, {threads, 1, 1}, nullptr, 0, nullptr);
}

#define TABLE NAMED(__llvm_profile_sections_, NAME)

#ifndef __HIP_DEVICE_COMPILE__
DEVICE void* TABLE;
#else
DEVICE int __llvm_profile_runtime;
#endif

#if defined(__HIP_DEVICE_COMPILE__) && !defined(NO_TABLE)
#define BOUNDS(name) \
  __attribute__((visibility("hidden"))) extern DEVICE char __start_##name[], __stop_##name[]

BOUNDS(__llvm_prf_names);
BOUNDS(__llvm_prf_cnts);
BOUNDS(__llvm_prf_data);

DEVICE unsigned long __llvm_profile_raw_version = 10;

#define SECTIONS                                                                 \
  {__start___llvm_prf_names,   __stop___llvm_prf_names, __start___llvm_prf_cnts, \
   __stop___llvm_prf_cnts,     __start___llvm_prf_data, __stop___llvm_prf_data,  \
   &__llvm_profile_raw_version}

DEVICE void* TABLE[] = SECTIONS;
#ifdef WITH_RUNTIME
DEVICE void* __llvm_profile_sections[] = SECTIONS;
#endif
#endif
}
