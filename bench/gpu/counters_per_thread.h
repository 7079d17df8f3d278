#pragma once

// Takes the place of the plugin's own counting, with one atomic for each thread. ptxas would merge
// a warp's atomics by itself if it could see that they all add 1, so the 1 comes from each lane.
extern "C" __attribute__((device, used, always_inline, no_profile_instrument_function)) inline void
__gpurec_count(unsigned long long* partial, unsigned long long* /*full*/) {
  __scoped_atomic_fetch_add(partial + __nvvm_read_ptx_sreg_tid_z(), 1, __ATOMIC_RELAXED,
                            __MEMORY_SCOPE_DEVICE);
}
