/* What the rest of the SDK is made of. Include gpurec.h. */
#ifndef GPUREC_CORE_H
#define GPUREC_CORE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define GPUREC_API extern "C" __attribute__((visibility("default")))
#else
#define GPUREC_API extern __attribute__((visibility("default")))
#endif
#define GPUREC_INLINE static inline __attribute__((always_inline, unused))

/* Zeroes a struct and sets its size. */
#define GPUREC_INIT(value) (memset(&(value), 0, sizeof(value)), (value).size = sizeof(value))

typedef enum gpurec_status {
  GPUREC_OK = 0,
  GPUREC_NOT_RECORDING = 1, /* Or this level or family is switched off. */
  GPUREC_NOT_READY = 2,     /* Some is done, and the rest needs another call. */
  GPUREC_DROPPED = 3,       /* There was no room. It is counted as lost. */
  GPUREC_ERROR_ARGUMENT = -1,
  GPUREC_ERROR_STATE = -2,      /* The call makes no sense now, such as a stop with no session. */
  GPUREC_ERROR_UNBALANCED = -3, /* An end does not match the latest begin. */
  GPUREC_ERROR_ADDRESS = -4,    /* A free of what is not allocated. */
  GPUREC_ERROR_SESSION = -5,    /* An event carries the id of an earlier session. */
  GPUREC_ERROR_DEVICE = -6,
  GPUREC_ERROR_UNSUPPORTED = -7,
  GPUREC_ERROR_SINK = -8,
  GPUREC_ERROR_SYSTEM = -9,
  GPUREC_ERROR_INPUT = -10, /* A trace or a query cannot be read. */
  GPUREC_ERROR_CANCELLED = -11
} gpurec_status;

/* The cause and remedy of this thread's latest GPUREC_ERROR_*. Valid until its next call. */
GPUREC_API const char* gpurec_last_error(void);

/* Private: read it through the two functions below. */
#ifdef __cplusplus
extern "C" {
#endif
extern __attribute__((visibility("default"))) unsigned gpurec_switches;
#ifdef __cplusplus
}
#endif
#define GPUREC_SWITCH_RECORDING 1U
#define GPUREC_SWITCH_POOL_LEVEL 2U

#ifdef GPUREC_DISABLE
#define GPUREC_SWITCHES 0U
#else
#define GPUREC_SWITCHES __atomic_load_n(&gpurec_switches, __ATOMIC_RELAXED)
#endif

GPUREC_INLINE int gpurec_recording(void) {
  return (GPUREC_SWITCHES & GPUREC_SWITCH_RECORDING) != 0;
}

GPUREC_INLINE int gpurec_recording_pool_level(void) {
  return (GPUREC_SWITCHES & GPUREC_SWITCH_POOL_LEVEL) != 0;
}

/* A name and a place in the source. Its strings are copied when it is first used, and it remembers
 * that. So a static one costs nothing after that, and one on the stack can hold names that were
 * made at run time. Null strings are unknown. */
typedef struct gpurec_site {
  size_t size;
  const char* name;
  const char* function;
  const char* file;
  uint32_t line;
  uint32_t id; /* Private. Set it to 0 whenever another member changes. */
} gpurec_site;

#define GPUREC_SITE(name, function, file, line) {sizeof(gpurec_site), name, function, file, line, 0}

#ifndef __cplusplus
#define GPUREC_CONSTINIT
#elif defined(__clang__)
#define GPUREC_CONSTINIT __attribute__((require_constant_initialization))
#elif __GNUC__ >= 10
#define GPUREC_CONSTINIT __constinit
#else
#define GPUREC_CONSTINIT
#endif

#define GPUREC_FUNCTION __func__ /* NOLINT(bugprone-lambda-function-name) */

/* `name` must be a constant, such as a string literal. */
#define GPUREC_STATIC_SITE(variable, name)       \
  static GPUREC_CONSTINIT gpurec_site variable = \
      GPUREC_SITE(name, GPUREC_FUNCTION, __FILE__, __LINE__)

/* The arguments of GPUREC_SITE for a name that is made at run time, and only while recording. */
#define GPUREC_TEXT_HERE(text) \
  (gpurec_recording() != 0 ? (text) : ""), GPUREC_FUNCTION, __FILE__, __LINE__

/* Mentions an expression, so that its variables count as used, and does not evaluate it. */
#define GPUREC_UNEVALUATED(expression) ((void)sizeof((void)(expression), 0))

/* What calls that are compiled out give. Unlike constants, they may be ignored with no warning. */
GPUREC_INLINE uint64_t gpurec_no_id(void) { return 0; }
GPUREC_INLINE gpurec_status gpurec_no_status(void) { return GPUREC_NOT_RECORDING; }

/* A GPU, for pools and scratch to refer to. */
typedef struct gpurec_gpu_info {
  size_t size;
  const char* name;
  const char* uuid; /* 8-4-4-4-12 lower-case hex digits, to match the GPU that a backend sees. */
  uint64_t memory_bytes;
  uint32_t ordinal;
} gpurec_gpu_info;

typedef uint32_t gpurec_gpu; /* 0 is unknown. */

/* Good for the life of the process. */
GPUREC_API gpurec_gpu gpurec_gpu_add(const gpurec_gpu_info* info);

#endif
