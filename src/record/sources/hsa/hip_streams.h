#pragma once

#include "record/sources/interface/source.h"

namespace gpurec::hsa {

// The queue that HIP has given one of its streams, which it tells nobody. This records an event on
// the stream, and sees which queue gets the packet. Blank if that cannot be seen, or not now.
// Threads: those of the program. May throw std::bad_alloc.
sources::TracedStream FindQueueOfHipStream(void* stream);

}  // namespace gpurec::hsa
