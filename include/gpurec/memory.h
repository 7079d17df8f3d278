/* Named memory pools, and scratch. Include gpurec.h. */
#ifndef GPUREC_MEMORY_H
#define GPUREC_MEMORY_H

#include "gpurec/core.h"

/* Only the address is used, so GCC need not warn of memory that is not yet initialised. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 11
#define GPUREC_ADDRESS_ONLY __attribute__((access(none, 2)))
#else
#define GPUREC_ADDRESS_ONLY
#endif

typedef struct gpurec_pool gpurec_pool;

typedef enum gpurec_level {
  GPUREC_LEVEL_BACKING = 1, /* Memory taken from the driver or the system. */
  GPUREC_LEVEL_POOL = 2     /* Reservations inside such memory. Recorded only on request. */
} gpurec_level;

/* The same arguments give the same pool, which lasts as long as the process. A null or empty name
 * is "default". A null pool records nothing. */
GPUREC_API gpurec_pool* gpurec_pool_open(const char* name, gpurec_level level);
GPUREC_API gpurec_pool* gpurec_pool_open_on(const char* name, gpurec_level level, gpurec_gpu gpu);

/* Returns the allocation's id, from 1 in each session, or 0 if nothing was recorded. An allocation
 * at a live address ends the one before it. An offset serves as an address, and 0 is one too: only
 * no bytes at 0 are no allocation. */
GPUREC_API GPUREC_ADDRESS_ONLY uint64_t gpurec_alloc(gpurec_pool* pool, const void* pointer,
                                                     uint64_t bytes);

/* For an allocation that found no memory. */
GPUREC_API gpurec_status gpurec_alloc_failed(gpurec_pool* pool, uint64_t bytes);

/* GPUREC_ERROR_ADDRESS also for what was allocated while nothing recorded. If the pool has nothing
 * at 0, a null pointer is no error, as for free. */
GPUREC_API GPUREC_ADDRESS_ONLY gpurec_status gpurec_free(gpurec_pool* pool, const void* pointer);

#ifdef GPUREC_DISABLE
#define gpurec_pool_open(name, level) \
  (GPUREC_UNEVALUATED(name), GPUREC_UNEVALUATED(level), (gpurec_pool*)0)
#define gpurec_pool_open_on(name, level, gpu) \
  (GPUREC_UNEVALUATED(gpu), gpurec_pool_open(name, level))
#define gpurec_alloc(pool, pointer, bytes) GPUREC_NO_ALLOC(pool, pointer, bytes)
#define gpurec_alloc_failed(pool, bytes) GPUREC_NO_FREE(pool, bytes)
#define gpurec_free(pool, pointer) GPUREC_NO_FREE(pool, pointer)
#endif

#define GPUREC_NO_ALLOC(pool, pointer, bytes) \
  (GPUREC_UNEVALUATED(pool), GPUREC_UNEVALUATED(pointer), GPUREC_UNEVALUATED(bytes), gpurec_no_id())
#define GPUREC_NO_FREE(pool, pointer) \
  (GPUREC_UNEVALUATED(pool), GPUREC_UNEVALUATED(pointer), gpurec_no_status())

/* For pools of GPUREC_LEVEL_POOL. The arguments are evaluated only while that level is recorded. */
#if defined(GPUREC_DISABLE) || defined(GPUREC_DISABLE_POOL_LEVEL)
#define GPUREC_RESERVE(pool, pointer, bytes) GPUREC_NO_ALLOC(pool, pointer, bytes)
#define GPUREC_RELEASE(pool, pointer) GPUREC_NO_FREE(pool, pointer)
#else
#define GPUREC_RESERVE(pool, pointer, bytes) \
  (gpurec_recording_pool_level() ? gpurec_alloc(pool, pointer, bytes) : gpurec_no_id())
#define GPUREC_RELEASE(pool, pointer) \
  (gpurec_recording_pool_level() ? gpurec_free(pool, pointer) : gpurec_no_status())
#endif

/* Scratch is the private memory that a runtime grows for its kernels. */
typedef enum gpurec_scratch_op {
  GPUREC_SCRATCH_UNSET = 0,
  GPUREC_SCRATCH_ALLOC = 1,
  GPUREC_SCRATCH_FREE = 2,
  GPUREC_SCRATCH_RECLAIM = 3
} gpurec_scratch_op;

#define GPUREC_SCRATCH_USE_ONCE 1U /* Valid for one dispatch. */
#define GPUREC_SCRATCH_ALT 2U      /* The alternate block. */

typedef struct gpurec_scratch {
  size_t size;
  gpurec_scratch_op op;
  uint32_t flags;
  gpurec_gpu gpu;
  uint32_t stream;
  uint64_t dispatch; /* Your number for the dispatch that caused it, plus one; 0 for none. */
  uint64_t bytes;
  uint64_t slots;
  int64_t begun; /* Private. */
} gpurec_scratch;

/* The pair is recorded at its end, with what the struct then holds. */
GPUREC_API gpurec_status gpurec_scratch_begin(gpurec_scratch* scratch);
GPUREC_API gpurec_status gpurec_scratch_end(gpurec_scratch* scratch);

#endif
