/* Counters that device code keeps of how often it ran. Include gpurec.h. */
#ifndef GPUREC_COUNTERS_H
#define GPUREC_COUNTERS_H

#include "gpurec/core.h"

/* The counters of one code object on one GPU, laid out as LLVM does it. */
typedef struct gpurec_counter_set_info {
  size_t size;
  const char* name; /* For messages. */
  const gpurec_gpu_info* gpu;
  const char* architecture; /* Counts merge only within one: "gfx90a", "sm_90". */
  uint64_t table;           /* The device address of __llvm_profile_sections, */
  size_t table_bytes;       /* and its size. */
  const void*
      image; /* The ELF file, for its coverage mapping. May be null, and need not be kept. */
  size_t image_bytes;

  /* Reads the device's memory, and returns 0 if it could. It is called on any thread, one call at a
   * time, until the set is removed or the process has exited. It must not call gpurec. */
  int (*copy)(void* self, void* to, uint64_t from, size_t bytes);
  void* self;
} gpurec_counter_set_info;

typedef uint64_t gpurec_counter_set; /* 0 is none. */

/* Has a set drained with all others, and at exit. If a backend finds it too, it is still written
 * once. 0 after an error. */
GPUREC_API gpurec_counter_set gpurec_counter_set_add(const gpurec_counter_set_info* info);

/* Drains, and forgets the set. Call it before the code object is unloaded. */
GPUREC_API gpurec_status gpurec_counter_set_remove(gpurec_counter_set set);

/* Writes what all sets have gained since the drain before. It does not wait for kernels.
 * GPUREC_NOT_READY if some could not be read or written; a note in the trace says why. */
GPUREC_API gpurec_status gpurec_counters_drain(void);

/* For counters in a layout of your own, which you read from the device yourself: says that
 * `threads` more have passed a line of a kernel. `site` has its function, file and line. Report 0
 * too, for a line that never ran. Counts merge only within one architecture. */
GPUREC_API gpurec_status gpurec_count_line(gpurec_gpu gpu, const char* architecture,
                                           const gpurec_site* site, uint64_t threads);

#endif
