/* The C ABI, with the OpenCL adapter. It records c.gpurec, snapshot.gpurec and buffer.gpurec. */
#define CL_TARGET_OPENCL_VERSION 120
#include <gpurec/conformance.h>
#include <gpurec/opencl.h>

#include "check.h"

static char arena[4096];
static int observed_zones, observed_allocations, observed_frees;

static void on_zone(void* self, const gpurec_observed_zone* zone) {
  CHECK(self == arena && zone->size >= sizeof(*zone) && zone->start_ns <= zone->end_ns);
  CHECK(strcmp(zone->context_name, "queue") == 0 && strcmp(zone->site->name, "fill") == 0);
  ++observed_zones;
}
static void on_alloc(void* self, const char* pool, const void* pointer, uint64_t bytes) {
  observed_allocations += self == pointer && *pool != 0 && bytes > 0;
}
static void on_free(void* self, const char* pool, const void* pointer) {
  observed_frees += self == pointer && *pool != 0;
}

static void record_on_the_host(void) {
  gpurec_site* site = FENCED(gpurec_site);
  site->name = "range";
  const gpurec_zone range = gpurec_range_begin(site);
  for (int step = 0; step < 3; ++step) {
    GPUREC_STEP("step");
    GPUREC_ZONE_BEGIN(zone, "host");
    GPUREC_MARK("mark");
    GPUREC_COUNTER("value", step);
    GPUREC_ZONE_END(zone);
  }
  gpurec_range_end(range);
}

static void record_memory(gpurec_gpu gpu) {
  gpurec_pool* blocks = gpurec_pool_open_on("arena", GPUREC_LEVEL_BACKING, gpu);
  gpurec_pool* pieces = gpurec_pool_open("pieces", GPUREC_LEVEL_POOL);
  gpurec_memory_event* event = FENCED(gpurec_memory_event);
  event->op = GPUREC_MEMORY_ACQUIRE;
  event->pool = blocks;
  event->allocation = gpurec_alloc(blocks, arena, sizeof(arena));
  OK(gpurec_events_enable(GPUREC_MEMORY_EVENTS, 4));
  OK(gpurec_memory_event_record(event));
  OK(gpurec_memory_event_get(0, event));
  CHECK(event->id == 1 && event->allocation == 1 && event->session == gpurec_session_id());
  CHECK(GPUREC_RESERVE(pieces, arena, 64) == 2);
  OK(GPUREC_RELEASE(pieces, arena));
  OK(gpurec_free(blocks, arena));
  CHECK(gpurec_free(blocks, arena) == GPUREC_ERROR_ADDRESS && *gpurec_last_error() != 0);
  CHECK(gpurec_free(blocks, NULL) == GPUREC_NOT_RECORDING);

  gpurec_scratch* scratch = FENCED(gpurec_scratch);
  scratch->op = GPUREC_SCRATCH_ALLOC;
  scratch->flags = GPUREC_SCRATCH_USE_ONCE | GPUREC_SCRATCH_ALT;
  scratch->gpu = gpu;
  scratch->bytes = 512;
  OK(gpurec_scratch_begin(scratch));
  OK(gpurec_scratch_end(scratch));
}

/* One is flushed, one cleared and one dropped. */
static void record_queue_events(void) {
  gpurec_queue_event* event = FENCED(gpurec_queue_event);
  gpurec_events_state* state = FENCED(gpurec_events_state);
  event->op = GPUREC_QUEUE_FILL;
  event->waits = 2;
  OK(gpurec_events_enable(GPUREC_QUEUE_EVENTS, 1));
  OK(gpurec_queue_event_record(event));
  OK(gpurec_events_flush(GPUREC_QUEUE_EVENTS));
  OK(gpurec_queue_event_record(event));
  CHECK(gpurec_queue_event_record(event) == GPUREC_DROPPED);
  OK(gpurec_queue_event_get(0, event));
  OK(gpurec_events_query(GPUREC_QUEUE_EVENTS, state));
  CHECK(event->id == 3 && state->capacity == 1 && state->waiting == 1 && state->dropped == 1);
  OK(gpurec_events_clear(GPUREC_QUEUE_EVENTS));
}

static int copy(void* self, void* to, uint64_t from, size_t bytes) {
  return memcpy(to, (const void*)(uintptr_t)from, bytes) == self;
}

/* One function with one counter, as LLVM 22 lays that out. */
static void record_counters(const gpurec_gpu_info* gpu) {
  static const char names[] = "\1\0f";
  static uint64_t version = 10;
  static uint64_t counter = 7;
  static uint64_t data[8] = {0xcc914f75dd4ca18fU, 1, 0, 0, 0, 0, 1};
  data[2] = (uintptr_t)&counter - (uintptr_t)data;
  const void* table[] = {names, names + 3, &counter, &counter + 1, data, data + 8, &version};
  gpurec_counter_set_info* info = FENCED(gpurec_counter_set_info);
  info->gpu = gpu;
  info->architecture = "gfx90a";
  info->table = (uintptr_t)table;
  info->table_bytes = sizeof(table);
  info->copy = copy;
  const gpurec_counter_set set = gpurec_counter_set_add(info);
  OK(gpurec_counters_drain());
  counter += 2;
  OK(gpurec_counter_set_remove(set));
}

static void* allocate(void* self, size_t bytes, size_t alignment) {
  *(size_t*)self += bytes;
  return alignment <= 16 ? malloc(bytes) : NULL;
}
static void give_back(void* self, void* pointer, size_t bytes) {
  *(size_t*)self -= bytes;
  free(pointer);
}

static void record_on_a_queue(void) {
  cl_platform_id platform;
  cl_device_id gpu;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &gpu, NULL);
  cl_context context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, gpu, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(arena), NULL, NULL);
  gpurec_device* device = FENCED(gpurec_device);
  OK(gpurec_opencl_device(queue, device));
  OK(gpurec_device_check(device, NULL));

  size_t held = 0;
  gpurec_allocator* allocator = FENCED(gpurec_allocator);
  *allocator = (gpurec_allocator){sizeof(*allocator), &held, allocate, give_back};
  gpurec_stream_options* options = FENCED(gpurec_stream_options);
  *options =
      (gpurec_stream_options){sizeof(*options), "queue", GPUREC_VERBOSITY_COARSE, 0, allocator};
  gpurec_stream* stream = NULL;
  OK(gpurec_stream_create(device, options, &stream));
  gpurec_list* list = gpurec_list_create(stream, GPUREC_LIST_DIRECT);
  for (int round = 0; round < 4; ++round) {
    GPUREC_STREAM_ZONE_BEGIN(list, GPUREC_VERBOSITY_COARSE, "fill");
    clEnqueueFillBuffer(queue, buffer, arena, 1, 0, sizeof(arena), 0, NULL, NULL);
    GPUREC_STREAM_ZONE_END(list);
    OK(round == 0 ? gpurec_list_collect(list, GPUREC_WAIT) : gpurec_list_submit(list));
  }
  OK(gpurec_stream_collect(stream, GPUREC_WAIT));
  CHECK(held > 0);
  gpurec_list_destroy(list);
  OK(gpurec_stream_destroy(stream));
  CHECK(held == 0);
}

static int refuse(void* self, const gpurec_chunk* chunk) {
  *(size_t*)self += (chunk->flags & GPUREC_CHUNK_TRUNCATED) == 0 ? chunk->bytes : 0;
  return -1;
}

static void record_to_sinks(gpurec_session_options* options) {
  static char trace[1 << 16];
  gpurec_buffer* buffer = gpurec_buffer_create();
  options->path = NULL;
  options->sink = gpurec_buffer_sink(buffer);
  options->flags = GPUREC_SESSION_BACKENDS;
  OK(gpurec_session_start(options));
  GPUREC_MARK("in memory");
  OK(gpurec_pause());
  OK(gpurec_resume());
  OK(gpurec_session_stop());
  FILE* file = fopen("buffer.gpurec", "wb");
  CHECK(fwrite(trace, gpurec_buffer_read(buffer, trace, sizeof(trace)), 1, file) == 1);
  CHECK(fclose(file) == 0);
  gpurec_buffer_destroy(buffer);

  size_t offered = 0;
  gpurec_sink* sink = FENCED(gpurec_sink);
  sink->self = &offered;
  sink->write = refuse;
  options->sink = sink;
  OK(gpurec_session_start(options));
  CHECK(gpurec_session_stop() == GPUREC_ERROR_SINK);
  OK(gpurec_session_abandon());
  CHECK(offered > 0);
}

int main(void) {
  gpurec_session_options* options = FENCED(gpurec_session_options);
  GPUREC_INIT(*options);
  options->path = "c.gpurec";
  options->flags = GPUREC_SESSION_REPLACE | GPUREC_SESSION_POOL_LEVEL;
  OK(gpurec_session_start(options));
  CHECK(gpurec_recording() && gpurec_recording_pool_level());
  gpurec_observer* observer = FENCED(gpurec_observer);
  *observer = (gpurec_observer){sizeof(*observer), arena, on_zone, on_alloc, on_free};
  OK(gpurec_observe(observer));
  gpurec_gpu_info* gpu = FENCED(gpurec_gpu_info);
  gpu->name = "Old GPU";

  record_on_the_host();
  OK(gpurec_session_flush());
  OK(gpurec_snapshot("snapshot.gpurec", GPUREC_SESSION_REPLACE));
  record_memory(gpurec_gpu_add(gpu));
  record_queue_events();
  record_counters(gpu);
  record_on_a_queue();
  CHECK(observed_zones == 4 && observed_allocations == 2 && observed_frees == 2);
  OK(gpurec_observe(NULL));
  OK(gpurec_session_stop());
  CHECK(!gpurec_recording());
  record_to_sinks(options);
  return 0;
}
