/* Clang 22 emits the sections, but not the table that later versions have in their runtime. */

#define BOUNDS(name) \
  __attribute__((visibility("hidden"))) extern char __start_##name[], __stop_##name[]

BOUNDS(__llvm_prf_names);
BOUNDS(__llvm_prf_cnts);
BOUNDS(__llvm_prf_data);

/* Instrumentation of the IR defines its own. */
__attribute__((weak, visibility("protected"))) unsigned long __llvm_profile_raw_version = 10;

__attribute__((visibility("protected"))) void* __llvm_profile_sections[] = {
    __start___llvm_prf_names,    __stop___llvm_prf_names, __start___llvm_prf_cnts,
    __stop___llvm_prf_cnts,      __start___llvm_prf_data, __stop___llvm_prf_data,
    &__llvm_profile_raw_version,
};
