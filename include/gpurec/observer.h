/* Following the SDK's calls live, as gpurec/tracy.hpp does. Include gpurec.h. */
#ifndef GPUREC_OBSERVER_H
#define GPUREC_OBSERVER_H

#include "gpurec/core.h"

/* A zone on a stream, once it has been collected. */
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

/* The observer's own, from the begin of a host zone or a range to its end. It starts as zeros, and
 * does not move. */
typedef struct gpurec_observed_scope {
  uint64_t words[4];
} gpurec_observed_scope;

/* Its functions may be null, and must call nothing of gpurec's but gpurec_observed_now. The sites
 * and the pools' names that they get never move or die, and a site's `id` counts up from 1.
 *
 * A begin that was observed gets its end even if the observer has been removed since, so that what
 * it opened can be closed. That is why ends get no `self`, and why the library that holds them
 * stays loaded. */
typedef struct gpurec_observer {
  size_t size;
  void* self;

  /* These are called one at a time. */
  void (*zone)(void* self, const gpurec_observed_zone* zone);
  void (*alloc)(void* self, const char* pool, const void* pointer, uint64_t bytes);
  void (*free)(void* self, const char* pool, const void* pointer);
  void (*range_begin)(void* self, const gpurec_site* site, gpurec_observed_scope* scope);
  void (*range_end)(gpurec_observed_scope* scope);

  /* These are called on the program's threads, at the same time as any other. A thread's zones end
   * from the innermost out. */
  void (*host_begin)(void* self, const gpurec_site* site, gpurec_observed_scope* scope);
  void (*host_end)(gpurec_observed_scope* scope);
  void (*mark)(void* self, const gpurec_site* site);
  void (*step)(void* self, const gpurec_site* site);
  void (*counter)(void* self, const gpurec_site* site, double value);
} gpurec_observer;

/* An observer switches the SDK on, as a session does. It takes the place of the one before, whose
 * `self` is not used once this has returned. Null removes it. */
GPUREC_API gpurec_status gpurec_observe(const gpurec_observer* observer);

/* For an observer's functions: the clock of `start_ns` and `end_ns`. */
GPUREC_API int64_t gpurec_observed_now(void);

#endif
