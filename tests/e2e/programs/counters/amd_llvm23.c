/* The profile data that clang 23 emits for a kernel with one counter, spelled out for clang 22. */

#define EXPORTED __attribute__((visibility("protected")))

EXPORTED struct {
  unsigned long counter, uniform, version;
  struct {
    unsigned long name_hash, hash;
    long to_counters, to_uniform, to_bitmap;
    void *function, *values;
    unsigned counters;
    unsigned short value_sites[3], wave_size;
    unsigned bitmap_bytes;
  } data;
  char names[9];
} profile = {
    .version = 11, .data = {0x4f62442bab57cf13, 1, -24, -16, .counters = 1}, "\7\0collatz"};

EXPORTED void* __llvm_profile_sections[] = {
    profile.names,     profile.names + 9, &profile.counter, &profile.uniform, &profile.data,
    &profile.data + 1, &profile.uniform,  &profile.version, &profile.version,
};

__attribute__((amdgpu_kernel)) void collatz(void) {}
