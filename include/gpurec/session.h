/* Sessions and sinks. Include gpurec.h. */
#ifndef GPUREC_SESSION_H
#define GPUREC_SESSION_H

#include "gpurec/core.h"

#define GPUREC_CHUNK_TRUNCATED 1U /* Events were dropped before this chunk. */

/* A session's chunks, one after the other, are a .gpurec file. */
typedef struct gpurec_chunk {
  size_t size;
  const void* data;
  size_t bytes;
  uint64_t dropped; /* Since the last truncated chunk. */
  uint32_t flags;
} gpurec_chunk;

/* Its functions are called one at a time, not on your threads, and return 0 for success. They must
 * not start, flush or stop a session. Only `write` is required. */
typedef struct gpurec_sink {
  size_t size;
  void* self;
  int (*begin)(void* self);
  int (*write)(void* self, const gpurec_chunk* chunk); /* After a failure it is offered again. */
  void (*end)(void* self);
} gpurec_sink;

#define GPUREC_SESSION_REPLACE 1U    /* The file at `path` may exist. */
#define GPUREC_SESSION_POOL_LEVEL 2U /* Record pools of GPUREC_LEVEL_POOL. */

/* Record the GPU's work too, as `gpurec run` would. CUDA may have started. OpenCL and ROCm must
 * start during such a session, for which it sets variables in the environment, and all later ones
 * then have them too; otherwise the trace gets a note. The stop waits up to five seconds for that
 * work, and leaves CUPTI free for another tool. */
#define GPUREC_SESSION_BACKENDS 4U

/* Give `path` or `sink`. Under `gpurec run` they get a copy, and both may be null. */
typedef struct gpurec_session_options {
  size_t size;
  const char* path; /* The file sink. Its trace survives a kill. */
  const gpurec_sink* sink;
  size_t ring_bytes; /* From 512 KiB to 1 GiB; 0 for 16 MiB. */
  uint32_t flags;
  double overhead; /* The backends' budget, from 0.001 to 0.5; 0 times everything. Under `gpurec
                      run`, its own holds. */
} gpurec_session_options;

/* One at a time. It is stopped at exit, so its sink must last until then. A forked child has none.
 */
GPUREC_API gpurec_status gpurec_session_start(const gpurec_session_options* options);

/* From 1. Under `gpurec run` the stretches between your sessions have numbers too; otherwise it is
 * 0 between them. */
GPUREC_API uint64_t gpurec_session_id(void);

/* Returns once all that was recorded is in the sink. */
GPUREC_API gpurec_status gpurec_session_flush(void);

/* After GPUREC_ERROR_SINK the session records no more and keeps its data. Call this again to retry,
 * or give up with gpurec_session_abandon. */
GPUREC_API gpurec_status gpurec_session_stop(void);
GPUREC_API gpurec_status gpurec_session_abandon(void);

/* As gpurec_session_abandon, but what a file lacks stays in shared memory, and the next verb that
 * reads the file on this machine adds it. */
GPUREC_API gpurec_status gpurec_session_defer(void);

/* As `gpurec ctl`: GPU work is not recorded in a pause, and under `gpurec run` every process
 * pauses. */
GPUREC_API gpurec_status gpurec_pause(void);
GPUREC_API gpurec_status gpurec_resume(void);

/* Saves what the session's file has so far, or else the run's, as a trace of its own. `flags` may
 * be GPUREC_SESSION_REPLACE. */
GPUREC_API gpurec_status gpurec_snapshot(const char* path, uint32_t flags);

/* The in-memory sink. Each session that uses it starts it afresh. */
typedef struct gpurec_buffer gpurec_buffer;

GPUREC_API gpurec_buffer* gpurec_buffer_create(void);
GPUREC_API void gpurec_buffer_destroy(gpurec_buffer* buffer);
GPUREC_API const gpurec_sink* gpurec_buffer_sink(gpurec_buffer* buffer);

/* Copies up to `room` bytes of the trace, and returns its whole size. */
GPUREC_API size_t gpurec_buffer_read(gpurec_buffer* buffer, void* into, size_t room);

#endif
