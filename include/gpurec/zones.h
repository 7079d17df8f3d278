/* Zones, marks and counters on the host. Include gpurec.h. */
#ifndef GPUREC_ZONES_H
#define GPUREC_ZONES_H

#include "gpurec/core.h"

typedef uint64_t gpurec_zone; /* 0 if it is not recorded, and then ending it does nothing. */

/* Zones nest, up to 128 deep, and end on the thread on which they began. Ending an outer zone ends
 * those inside it, and is reported as unbalanced. */
GPUREC_API gpurec_zone gpurec_zone_begin(gpurec_site* site);
GPUREC_API gpurec_status gpurec_zone_end(gpurec_zone zone);

/* A zone that need not nest, and that any thread may end, as a coroutine needs. It takes a lock. */
GPUREC_API gpurec_zone gpurec_range_begin(gpurec_site* site);
GPUREC_API void gpurec_range_end(gpurec_zone range);

/* Says that an open zone of this thread, or an open range, works for a request. For a batch, call
 * it once for each. The first 120 bytes of `id` are stored with the event, and never as a name. */
GPUREC_API gpurec_status gpurec_zone_request(gpurec_zone zone, const char* id);

GPUREC_API gpurec_status gpurec_mark(gpurec_site* site);

/* A mark that has `gpurec run --save-when call` save the window round it. It returns at once. With
 * no such run it records nothing, and returns GPUREC_NOT_RECORDING. */
GPUREC_API gpurec_status gpurec_save(gpurec_site* site);

/* A mark that says that a step of the program's main loop begins. */
GPUREC_API gpurec_status gpurec_step(gpurec_site* site);

GPUREC_API gpurec_status gpurec_counter(gpurec_site* site, double value);

#ifdef GPUREC_DISABLE

#define GPUREC_ZONE_BEGIN(variable, name) ((void)0)
#define GPUREC_ZONE_END(variable) ((void)0)
#define GPUREC_MARK(name) ((void)0)
#define GPUREC_STEP(name) ((void)0)
#define GPUREC_SAVE(name) ((void)0)
#define GPUREC_ZONE_REQUEST(variable, id) GPUREC_UNEVALUATED(id)
#define GPUREC_COUNTER(name, value) GPUREC_UNEVALUATED(value)

#else

/* Declares `variable`. In C++, use GPUREC_ZONE from gpurec.hpp. */
#define GPUREC_ZONE_BEGIN(variable, name)    \
  GPUREC_STATIC_SITE(variable##_site, name); \
  const gpurec_zone variable = gpurec_recording() ? gpurec_zone_begin(&variable##_site) : 0
#define GPUREC_ZONE_END(variable) ((variable) != 0 ? (void)gpurec_zone_end(variable) : (void)0)
#define GPUREC_ZONE_REQUEST(variable, id) \
  ((variable) != 0 ? (void)gpurec_zone_request(variable, id) : (void)0)

#define GPUREC_AT_SITE(name, call)         \
  do {                                     \
    GPUREC_STATIC_SITE(gpurec_here, name); \
    if (gpurec_recording()) (void)(call);  \
  } while (0)
#define GPUREC_MARK(name) GPUREC_AT_SITE(name, gpurec_mark(&gpurec_here))
#define GPUREC_STEP(name) GPUREC_AT_SITE(name, gpurec_step(&gpurec_here))
#define GPUREC_SAVE(name) GPUREC_AT_SITE(name, gpurec_save(&gpurec_here))

/* `value` is evaluated only while recording. */
#define GPUREC_COUNTER(name, value) \
  GPUREC_AT_SITE(name, gpurec_counter(&gpurec_here, (double)(value)))

#endif
#endif
