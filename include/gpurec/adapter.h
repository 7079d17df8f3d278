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

/* For a device's `find_gpu`. `uuid` is null if it is not known. */
static inline gpurec_gpu gpurec_adapter_gpu(uint32_t ordinal, const char* name, const char* uuid,
                                            uint64_t memory_bytes) {
  gpurec_gpu_info info;
  GPUREC_INIT(info);
  info.name = name;
  info.uuid = uuid;
  info.memory_bytes = memory_bytes;
  info.ordinal = ordinal;
#ifdef GPUREC_DISABLE
  return (GPUREC_UNEVALUATED(info), 0);
#else
  return gpurec_gpu_add(&info);
#endif
}

/* Spells 16 bytes as the backends do, in `text`. Returns that, or null if they are all 0. */
static inline const char* gpurec_adapter_uuid(const void* uuid, char text[37]) {
  const unsigned char* bytes = (const unsigned char*)uuid;
  const char* known = NULL;
  size_t length = 0;
  size_t index = 0;
  for (index = 0; index < 16; ++index) {
    if (index >= 4 && index <= 10 && index % 2 == 0) text[length++] = '-';
    text[length++] = "0123456789abcdef"[bytes[index] / 16];
    text[length++] = "0123456789abcdef"[bytes[index] % 16];
    if (bytes[index] != 0) known = text;
  }
  text[length] = '\0';
  return known;
}

static inline int64_t gpurec_adapter_ns(float ms) {
  return (int64_t)(((double)ms * 1e6) + (ms < 0 ? -0.5 : 0.5));
}

#endif
