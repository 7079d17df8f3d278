/* A test of a gpurec_device of your own. */
#ifndef GPUREC_CONFORMANCE_H
#define GPUREC_CONFORMANCE_H

#include "gpurec/gpurec.h"

/* What the test needs of your API to try graphs. Each returns null on failure. */
typedef struct gpurec_graph_api {
  size_t size;
  void* self;
  void* (*create)(void* self);
  void* (*instantiate)(void* self, void* graph);
  gpurec_status (*launch)(void* self, void* executable); /* On the device's stream. */

  /* For a device with capture_event. */
  gpurec_status (*begin_capture)(void* self);
  void* (*end_capture)(void* self);
} gpurec_graph_api;

/* Checks that events become ready, can be recorded again and tell the time that passed, on the
 * stream, on the idle stream and in graphs. The stream must have no work. It takes a fraction of a
 * second, and leaves you the device and the graphs to destroy. `graphs` may be null for a device
 * that has none. After GPUREC_ERROR_DEVICE, gpurec_last_error names the rule that was broken. */
GPUREC_API gpurec_status gpurec_device_check(const gpurec_device* device,
                                             const gpurec_graph_api* graphs);

#endif
