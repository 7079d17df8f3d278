// Compiled against the newest headers of CUDA, so that what is pinned in these is checked for them.

#include "record/sources/cuda/cupti/records.h"
#include "record/sources/cuda/later_calls.h"

namespace gpurec::cuda::later {

static_assert(kMemcpyWithAttributes == CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync);
static_assert(kMemcpyWithAttributesPerThread ==
              CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync_ptsz);
static_assert(kMemcpy3DWithAttributes == CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync);
static_assert(kMemcpy3DWithAttributesPerThread ==
              CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync_ptsz);
static_assert(kGraphAddNode == CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v3);

static_assert(offsetof(MemcpyWithAttributes, ByteCount) ==
              offsetof(cuMemcpyWithAttributesAsync_params, size));
static_assert(offsetof(MemcpyWithAttributes, hStream) ==
              offsetof(cuMemcpyWithAttributesAsync_params, hStream));
static_assert(offsetof(Memcpy3DWithAttributes, hStream) ==
              offsetof(cuMemcpy3DWithAttributesAsync_params, hStream));

}  // namespace gpurec::cuda::later
