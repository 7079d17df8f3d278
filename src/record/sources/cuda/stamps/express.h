#pragma once

#include "record/sources/cuda/stamps/hooked_calls.h"

// The way of a kernel launch that needs only to be logged, which is nearly every one. A framework's
// own code fills the caches between two launches, so what counts here is how many lines and pages
// are touched. It is one straight function for each entry point, to which the hook jumps, and all
// that it needs is in the thread's Ticket. Anything unusual is left to HookedCalls.
namespace gpurec::cuda::stamps::express {

// Borrows both for ever.
void Open(hooks::Hooks& hooks, HookedCalls& calls);

// Has the later calls of this entry point come here, if it is one that launches kernels.
void Divert(const HookedCall& call, uint32_t index);

// For the child of a fork.
void Close();

// For the calling thread, until it ends.
void Admit(Thread& thread);

}  // namespace gpurec::cuda::stamps::express
