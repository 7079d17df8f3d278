/* Zones on GPU streams and in graphs. Include gpurec.h. */
#ifndef GPUREC_STREAM_H
#define GPUREC_STREAM_H

#include "gpurec/core.h"

typedef enum gpurec_api {
  GPUREC_API_OTHER = 0,
  GPUREC_API_CUDA = 1,
  GPUREC_API_OPENCL = 2,
  GPUREC_API_HIP = 3
} gpurec_api;

/* How gpurec uses the native events of one stream. gpurec/cuda.h, hip.h and opencl.h fill one in,
 * and gpurec/conformance.h tests yours. Functions return GPUREC_OK, or an error if they failed,
 * which gpurec/adapter.h lets them explain. Several threads may call them at once, for different
 * events. */
typedef struct gpurec_device {
  size_t size;
  void* self;
  uint32_t stream_id; /* Your number for the stream, or 0. See gpurec_stream_number. */
  void (*destroy)(void* self);

  gpurec_status (*create_event)(void* self, void** event);
  void (*destroy_event)(void* self, void* event);

  /* On the stream. An event may be recorded again at any time. */
  gpurec_status (*record_event)(void* self, void* event);

  /* GPUREC_NOT_READY until the device has reached it. Never blocks. */
  gpurec_status (*query_event)(void* self, void* event);
  gpurec_status (*wait_event)(void* self, void* event);

  /* For two events that are ready. Negative if `to` came first. */
  gpurec_status (*elapsed_ns)(void* self, void* from, void* to, int64_t* ns);

  /* The rest may be null. */

  /* Adds a node that records `event` after the given ones. Zones in graphs need it. */
  gpurec_status (*add_event_node)(void* self, void* graph, void* const* after, size_t after_count,
                                  void* event, void** node);

  /* Records `event` while the stream is being captured, as a node of the graph. */
  gpurec_status (*capture_event)(void* self, void* event, void** node);

  /* Makes the node record `event` in later launches of `executable`. Without it, a replay's times
   * are kept only if it has ended before the next is prepared. */
  gpurec_status (*rebind_node)(void* self, void* executable, void* node, void* event);

  /* Records `event` on a stream of the same device that has no work. This is what puts zones on the
   * host's clock to a microsecond while the stream is busy. */
  gpurec_status (*record_idle)(void* self, void* event);

  /* The CUstream, cl_command_queue or hipStream_t, by which a backend knows the stream. */
  gpurec_api api;
  void* handle;

  /* The stream's GPU, from gpurec_gpu_add. Asked once, and only if no backend knows the stream. */
  gpurec_gpu (*find_gpu)(void* self);
} gpurec_device;

typedef struct gpurec_allocator {
  size_t size;
  void* self;
  void* (*allocate)(void* self, size_t bytes, size_t alignment); /* Null if there is no memory. */
  void (*free)(void* self, void* pointer, size_t bytes);
} gpurec_allocator;

typedef enum gpurec_verbosity {
  GPUREC_VERBOSITY_OFF = 0,
  GPUREC_VERBOSITY_COARSE = 1,
  GPUREC_VERBOSITY_FINE = 2
} gpurec_verbosity;

typedef struct gpurec_stream_options {
  size_t size;
  const char* name;
  gpurec_verbosity verbosity; /* Zones above it touch no event. */
  uint32_t max_events;        /* The cap on the pool of events, two to a zone; 0 for 16,384. */
  const gpurec_allocator*
      allocator; /* For the context, its lists and its zones; null for malloc. */
} gpurec_stream_options;

/* The tracing context of one stream. With a null one, and so a null list, every call does nothing.
 */
typedef struct gpurec_stream gpurec_stream;

/* The context owns `device` from here on, and destroys it even if this fails. */
GPUREC_API gpurec_status gpurec_stream_create(const gpurec_device* device,
                                              const gpurec_stream_options* options,
                                              gpurec_stream** stream);

/* Destroy its lists first. It collects what is ready and never waits: the rest stays untimed. */
GPUREC_API gpurec_status gpurec_stream_destroy(gpurec_stream* stream);

/* What the stream is called in every table, and so what to put in its queue events and scratch. It
 * is the backend's number if one knows the device's `handle`, and else `stream_id` or, for a known
 * `api`, a new one. Ask at each use: it is cheap, and changes if a backend starts later. */
GPUREC_API uint32_t gpurec_stream_number(gpurec_stream* stream);

typedef enum gpurec_wait { GPUREC_POLL = 0, GPUREC_WAIT = 1 } gpurec_wait;

/* Collects every submitted zone, or with GPUREC_POLL those that are ready, and then says
 * GPUREC_NOT_READY if there are more. It does not hold up threads that record. */
GPUREC_API gpurec_status gpurec_stream_collect(gpurec_stream* stream, gpurec_wait wait);

/* The zones of one command buffer. One thread uses a list at a time. */
typedef struct gpurec_list gpurec_list;

typedef enum gpurec_list_kind {
  GPUREC_LIST_DIRECT = 0, /* Its zones go onto the stream as they begin and end, and run once. */
  GPUREC_LIST_GRAPH = 1   /* Its zones are nodes of one graph, and run at every launch. */
} gpurec_list_kind;

/* Null if `stream` is, or if there is no memory. */
GPUREC_API gpurec_list* gpurec_list_create(gpurec_stream* stream, gpurec_list_kind kind);

/* Submitted zones are still collected; others stay untimed. Its graph must not be launched again.
 */
GPUREC_API void gpurec_list_destroy(gpurec_list* list);

/* Zones nest, up to 64 deep. Call the end whatever the begin returned. In a graph's list, these two
 * are for a stream that is being captured. */
GPUREC_API gpurec_status gpurec_stream_zone_begin(gpurec_list* list, gpurec_verbosity verbosity,
                                                  gpurec_site* site);
GPUREC_API gpurec_status gpurec_stream_zone_end(gpurec_list* list);

/* Where a node goes. With a null `graph`, wherever the stream's capture has come to. */
typedef struct gpurec_place {
  size_t size;
  void* graph;
  void* const* after;
  size_t after_count;
} gpurec_place;

/* `*node` is the node that was added, for the next to depend on, or null if none was. */
GPUREC_API gpurec_status gpurec_graph_zone_begin(gpurec_list* list, gpurec_verbosity verbosity,
                                                 gpurec_site* site, const gpurec_place* place,
                                                 void** node);
GPUREC_API gpurec_status gpurec_graph_zone_end(gpurec_list* list, const gpurec_place* place,
                                               void** node);

/* Call it before *every* launch of a graph that has zones, and submit the list after the launch. */
GPUREC_API gpurec_status gpurec_list_prepare(gpurec_list* list, void* executable);

/* Says that the zones so far are on their way to the device, and collects earlier ones that are
 * ready. The list can then be used again. */
GPUREC_API gpurec_status gpurec_list_submit(gpurec_list* list);

/* Collects the zones of this list alone, submitted or not. */
GPUREC_API gpurec_status gpurec_list_collect(gpurec_list* list, gpurec_wait wait);

/* Empties a list and waits for nothing, as for a command buffer that is reset. Zones that were
 * submitted are still collected, and the others stay in the trace as untimed. A graph's list can
 * then take the zones of another graph, and the old one must not be launched again. */
GPUREC_API gpurec_status gpurec_list_clear(gpurec_list* list);

#ifdef GPUREC_DISABLE
#define GPUREC_STREAM_ZONE_BEGIN_NAMED(list, verbosity, text) \
  (GPUREC_UNEVALUATED(text), GPUREC_STREAM_ZONE_BEGIN(list, verbosity, ""))
#define GPUREC_GRAPH_ZONE_BEGIN_NAMED(list, verbosity, text, place, node) \
  (GPUREC_UNEVALUATED(text), GPUREC_GRAPH_ZONE_BEGIN(list, verbosity, "", place, node))
#define GPUREC_STREAM_ZONE_BEGIN(list, verbosity, name) \
  (GPUREC_UNEVALUATED(list), GPUREC_UNEVALUATED(verbosity))
#define GPUREC_STREAM_ZONE_END(list) GPUREC_UNEVALUATED(list)
#define GPUREC_GRAPH_ZONE_BEGIN(list, verbosity, name, place, node) \
  (GPUREC_UNEVALUATED(verbosity), GPUREC_GRAPH_ZONE_END(list, place, node))
#define GPUREC_GRAPH_ZONE_END(list, place, node) \
  (GPUREC_UNEVALUATED(list), GPUREC_UNEVALUATED(place), GPUREC_UNEVALUATED(node))
#else
#define GPUREC_STREAM_ZONE_BEGIN(list, verbosity, name)            \
  do {                                                             \
    GPUREC_STATIC_SITE(gpurec_here, name);                         \
    (void)gpurec_stream_zone_begin(list, verbosity, &gpurec_here); \
  } while (0)
#define GPUREC_STREAM_ZONE_END(list) ((void)gpurec_stream_zone_end(list))

/* Set `*node` to null first: compiled out, these leave it alone. */
#define GPUREC_GRAPH_ZONE_BEGIN(list, verbosity, name, place, node)            \
  do {                                                                         \
    GPUREC_STATIC_SITE(gpurec_here, name);                                     \
    (void)gpurec_graph_zone_begin(list, verbosity, &gpurec_here, place, node); \
  } while (0)
#define GPUREC_GRAPH_ZONE_END(list, place, node) ((void)gpurec_graph_zone_end(list, place, node))

/* For a name that is made at run time. `text` is copied, and evaluated only while recording. */
#define GPUREC_STREAM_ZONE_BEGIN_NAMED(list, verbosity, text) \
  GPUREC_GRAPH_ZONE_BEGIN_NAMED(list, verbosity, text, NULL, NULL)
#define GPUREC_GRAPH_ZONE_BEGIN_NAMED(list, verbosity, text, place, node) \
  ((void)gpurec_begin_named(list, verbosity, GPUREC_TEXT_HERE(text), place, node))

/* Private. The name may be a temporary, so it is used within the expression that made it. */
GPUREC_INLINE gpurec_status gpurec_begin_named(gpurec_list* list, gpurec_verbosity verbosity,
                                               const char* name, const char* function,
                                               const char* file, uint32_t line,
                                               const gpurec_place* place, void** node) {
  gpurec_site site = GPUREC_SITE(name, function, file, line);
  return gpurec_graph_zone_begin(list, verbosity, &site, place, node);
}
#endif

#endif
