/* A runtime's own account of its queues and its memory. Include gpurec.h.
 *
 * Events wait in a buffer for each family until they are flushed: by you, at the start or stop of a
 * session, or at exit. After a kill, the trace has those that waited all the same, as far as they
 * fit in an eighth of the ring, and counts the rest.
 */
#ifndef GPUREC_EVENTS_H
#define GPUREC_EVENTS_H

#include "gpurec/memory.h"

typedef enum gpurec_family { GPUREC_QUEUE_EVENTS = 1, GPUREC_MEMORY_EVENTS = 2 } gpurec_family;

typedef enum gpurec_queue_op {
  GPUREC_QUEUE_UNSET = 0,
  GPUREC_QUEUE_DISPATCH = 1,
  GPUREC_QUEUE_COPY = 2,
  GPUREC_QUEUE_FILL = 3,
  GPUREC_QUEUE_BARRIER = 4,
  GPUREC_QUEUE_ALLOCATE = 5,
  GPUREC_QUEUE_FREE = 6,
  GPUREC_QUEUE_HOST_CALL = 7
} gpurec_queue_op;

typedef enum gpurec_memory_op {
  GPUREC_MEMORY_UNSET = 0,
  GPUREC_MEMORY_ACQUIRE = 1, /* A pool takes backing memory, */
  GPUREC_MEMORY_RETURN = 2,  /* and gives it back. */
  GPUREC_MEMORY_RESERVE = 3, /* It sets a part aside, */
  GPUREC_MEMORY_MATERIALIZE = 4,
  GPUREC_MEMORY_RELEASE = 5,
  GPUREC_MEMORY_WAIT = 6, /* or must wait for one. */
  GPUREC_MEMORY_ALLOCATE = 7,
  GPUREC_MEMORY_FREE = 8,
  GPUREC_MEMORY_IMPORT = 9,
  GPUREC_MEMORY_EXPORT = 10
} gpurec_memory_op;

/* Recording fills in `id`, from 1 in each session, `time_ns`, and `session` if that was 0. */
typedef struct gpurec_queue_event {
  size_t size;
  uint64_t session;
  uint64_t id;
  int64_t time_ns;
  gpurec_queue_op op;
  uint32_t stream;
  uint32_t waits; /* How many semaphores or events it waits for, and signals. */
  uint32_t signals;
  uint64_t bytes;
} gpurec_queue_event;

typedef struct gpurec_memory_event {
  size_t size;
  uint64_t session; /* That of `allocation`, if you give one. */
  uint64_t id;
  int64_t time_ns;
  gpurec_memory_op op;
  const gpurec_pool* pool;
  uint64_t allocation; /* From gpurec_alloc, or 0. */
  uint64_t bytes;
} gpurec_memory_event;

/* GPUREC_OK if the event was accepted. */
GPUREC_API gpurec_status gpurec_queue_event_record(gpurec_queue_event* event);
GPUREC_API gpurec_status gpurec_memory_event_record(gpurec_memory_event* event);

/* Gives a family room for `capacity` events, at most 2^24. 0 switches it off and frees its storage.
 * What it holds is flushed first; if that is GPUREC_NOT_READY, nothing changes. */
GPUREC_API gpurec_status gpurec_events_enable(gpurec_family family, size_t capacity);

typedef struct gpurec_events_state {
  size_t size;
  size_t capacity;
  size_t waiting;
  uint64_t dropped; /* In this session. */
} gpurec_events_state;

GPUREC_API gpurec_status gpurec_events_query(gpurec_family family, gpurec_events_state* state);

/* Copies a waiting event. The oldest has index 0. */
GPUREC_API gpurec_status gpurec_queue_event_get(size_t index, gpurec_queue_event* event);
GPUREC_API gpurec_status gpurec_memory_event_get(size_t index, gpurec_memory_event* event);

/* Moves waiting events to the recording. GPUREC_NOT_READY if some found no room and still wait. */
GPUREC_API gpurec_status gpurec_events_flush(gpurec_family family);

/* Discards waiting events. They are not counted as lost, and their ids are given out again: the
 * next is one past the highest that either family has flushed or still holds, and so 1 at first. */
GPUREC_API gpurec_status gpurec_events_clear(gpurec_family family);

#endif
