/* Following GPU zones and pools live, as gpurec/tracy.hpp does. Include gpurec.h. */
#ifndef GPUREC_OBSERVER_H
#define GPUREC_OBSERVER_H

#include "gpurec/core.h"

typedef struct gpurec_observed_zone {
  size_t size;
  uint64_t context; /* Never reused. */
  const char* context_name;
  const gpurec_site* site;
  int64_t start_ns;
  int64_t end_ns;
  int64_t now_ns; /* The same clock, at this call. */
  uint32_t depth; /* Zones come in the order in which they began. Lost ones are left out. */
  uint32_t last;  /* No more follow for now, so whatever is open can be closed. */
} gpurec_observed_zone;

/* Its functions are called one at a time, must not call gpurec, and may be null. A pool's name
 * never moves or dies. */
typedef struct gpurec_observer {
  size_t size;
  void* self;
  void (*zone)(void* self, const gpurec_observed_zone* zone);
  void (*alloc)(void* self, const char* pool, const void* pointer, uint64_t bytes);
  void (*free)(void* self, const char* pool, const void* pointer);
} gpurec_observer;

/* An observer switches the SDK on, as a session does. Null removes it. */
GPUREC_API gpurec_status gpurec_observe(const gpurec_observer* observer);

#endif
