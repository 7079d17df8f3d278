/* The gpurec SDK, for C99 and later. Link with -lgpurec. docs/sdk.md is the guide.
 *
 * Under `gpurec run` nothing needs setting up; otherwise start a session. With no recording, every
 * call does nothing. Any thread may call anything, unless a comment says otherwise, and strings are
 * copied. A struct that you fill starts with its size, which GPUREC_INIT sets.
 *
 * Define GPUREC_DISABLE to compile every macro to nothing, and GPUREC_DISABLE_POOL_LEVEL for only
 * those of reservations inside a pool.
 */
#ifndef GPUREC_GPUREC_H
#define GPUREC_GPUREC_H

#include "gpurec/core.h"
#include "gpurec/counters.h"
#include "gpurec/events.h"
#include "gpurec/memory.h"
#include "gpurec/observer.h"
#include "gpurec/session.h"
#include "gpurec/stream.h"
#include "gpurec/zones.h"

#endif
