/* What the adapters of CUDA, HIP and OpenCL share, and one of your own may use. */
#ifndef GPUREC_ADAPTER_H
#define GPUREC_ADAPTER_H

#include <stdlib.h>

#include "gpurec/gpurec.h"

/* Says what went wrong and, unless that is null, why. It is what gpurec_last_error gives next, or
 * the end of that if gpurec made the call that is failing. Returns `status`. */
GPUREC_API gpurec_status gpurec_adapter_fail(gpurec_status status, const char* what,
                                             const char* why);

#ifdef GPUREC_DISABLE
#define gpurec_adapter_fail(status, what, why) \
  (GPUREC_UNEVALUATED(what), GPUREC_UNEVALUATED(why), (status))
#endif

static inline gpurec_status gpurec_adapter_no_memory(void) {
  return gpurec_adapter_fail(GPUREC_ERROR_SYSTEM, "the process ran out of host memory", NULL);
}

static inline gpurec_status gpurec_adapter_no_capture(void) {
  return gpurec_adapter_fail(GPUREC_ERROR_DEVICE,
                             "the stream is not being captured; begin the capture first, or give "
                             "the zone a gpurec_place",
                             NULL);
}

static inline int64_t gpurec_adapter_ns(float ms) {
  return (int64_t)(((double)ms * 1e6) + (ms < 0 ? -0.5 : 0.5));
}

#endif
