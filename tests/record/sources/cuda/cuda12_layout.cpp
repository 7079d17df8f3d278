// Compiled against the headers of CUDA 12.0, so that the offsets pinned there are checked for it.

#include "record/sources/cuda/cupti/records.h"

static_assert(CUDA_VERSION / 1000 == 12);

// The numbers of callbacks are part of CUPTI's ABI too.
static_assert(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel == 307 &&
              CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch == 514 &&
              CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx == 652 &&
              CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED == 13);
