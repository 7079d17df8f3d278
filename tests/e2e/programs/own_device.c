/* A runtime on an API that no backend records. Its device is a clock: work takes the time that it
 * is said to. Arguments: the trace of a session or "-", the stall, and its step or 0 for all.
 * Tests find a line by the word after its @. */
#define _POSIX_C_SOURCE 200809L

#include <gpurec/gpurec.h>
#include <stdlib.h>
#include <time.h>

enum { kMs = 1000000, kStallMs = 500, kSteps = 20, kLayers = 4 };

static int64_t free_at;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return ((int64_t)time.tv_sec * 1000 * kMs) + time.tv_nsec;
}

static void sleep_until(int64_t ns) {
  const struct timespec time = {ns / 1000 / kMs, ns % (1000 * (int64_t)kMs)};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) != 0) {
  }
}

static int64_t work(int64_t ms) {
  return free_at = (free_at > now() ? free_at : now()) + (ms * kMs);
}

static gpurec_status create_event(void* self, void** event) {
  return (void)self,
         (*event = calloc(1, sizeof(int64_t))) != NULL ? GPUREC_OK : GPUREC_ERROR_SYSTEM;
}
static void destroy_event(void* self, void* event) { (void)self, free(event); }
static gpurec_status record_event(void* self, void* event) {
  return (void)self, *(int64_t*)event = work(0), GPUREC_OK;
}
static gpurec_status record_idle(void* self, void* event) {
  return (void)self, *(int64_t*)event = now(), GPUREC_OK;
}
static gpurec_status query_event(void* self, void* event) {
  return (void)self, *(int64_t*)event <= now() ? GPUREC_OK : GPUREC_NOT_READY;
}
static gpurec_status wait_event(void* self, void* event) {
  return (void)self, sleep_until(*(int64_t*)event), GPUREC_OK;
}
static gpurec_status elapsed_ns(void* self, void* from, void* to, int64_t* ns) {
  return (void)self, *ns = *(int64_t*)to - *(int64_t*)from, GPUREC_OK;
}
static gpurec_gpu find_gpu(void* self) {
  const gpurec_gpu_info info = {.size = sizeof(info), .name = "Clockwork", .ordinal = 3};
  return (void)self, gpurec_gpu_add(&info);
}

static void stall_host(int ms) {
  GPUREC_ZONE_BEGIN(zone, "refill"); /* @refill */
  sleep_until(now() + ((int64_t)ms * kMs));
  GPUREC_ZONE_END(zone);
}

static void run_step(gpurec_list* list, const char* stall, int ms) {
  GPUREC_STREAM_ZONE_BEGIN(list, GPUREC_VERBOSITY_COARSE, "model"); /* @model */
  work(1);
  for (int layer = 0; layer < kLayers; ++layer) {
    if (layer == 2 && strcmp(stall, "inside") == 0) stall_host(ms);
    GPUREC_STREAM_ZONE_BEGIN(list, GPUREC_VERBOSITY_COARSE, "layer"); /* @layer */
    work(2 + (layer == 2 && strcmp(stall, "device") == 0 ? ms : 0));
    GPUREC_STREAM_ZONE_END(list);
  }
  GPUREC_STREAM_ZONE_END(list);
  gpurec_list_submit(list);
  sleep_until(free_at);
  if (strcmp(stall, "host") == 0) stall_host(ms);
}

int main(int argc, char** argv) {
  const gpurec_session_options session = {.size = sizeof(session), .path = argv[argc - 3]};
  const int stalled = atoi(argv[argc - 1]);
  const gpurec_device device = {.size = sizeof(device),
                                .stream_id = 7,
                                .create_event = create_event,
                                .destroy_event = destroy_event,
                                .record_event = record_event,
                                .query_event = query_event,
                                .wait_event = wait_event,
                                .elapsed_ns = elapsed_ns,
                                .record_idle = record_idle,
                                .find_gpu = find_gpu};
  const gpurec_stream_options options = {
      .size = sizeof(options), .name = "main", .verbosity = GPUREC_VERBOSITY_FINE};
  const int has_session = strcmp(session.path, "-") != 0;
  gpurec_stream* stream = NULL;
  if (has_session && gpurec_session_start(&session) != GPUREC_OK) return 1;
  if (gpurec_stream_create(&device, &options, &stream) != GPUREC_OK) return 2;
  gpurec_list* list = gpurec_list_create(stream, GPUREC_LIST_DIRECT);
  for (int step = 1; step <= kSteps; ++step) {
    GPUREC_STEP("token");
    run_step(list, stalled == 0 || step == stalled ? argv[argc - 2] : "",
             stalled == 0 ? kStallMs / 5 : kStallMs);
  }
  gpurec_stream_collect(stream, GPUREC_WAIT);
  return has_session && gpurec_session_stop() != GPUREC_OK;
}
