#include "stand_ins/rocprofiler/sdk.h"

#include <dlfcn.h>
#include <link.h>
#include <rocprofiler-sdk/hip/runtime_api_id.h>
#include <rocprofiler-sdk/marker/api_id.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/version.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "stand_ins/rocprofiler/calls.h"

namespace stand_in {

// The real one has a thread for its callback, and takes no record while that runs.
struct Buffer {
  void Flush() {
    if (records.empty()) return;
    std::vector<rocprofiler_record_header_t> headers(records.size());
    std::vector<rocprofiler_record_header_t*> pointers;
    for (Record& record : records) {
      rocprofiler_record_header_t* header = pointers.emplace_back(&headers[pointers.size()]);
      header->hash =
          rocprofiler_record_header_compute_hash(ROCPROFILER_BUFFER_CATEGORY_TRACING, record.kind);
      header->payload = &record;
    }
    std::thread([&] { callback({}, {}, pointers.data(), pointers.size(), data, dropped); }).join();
    records.clear();
  }

  size_t watermark = 0;
  rocprofiler_buffer_tracing_cb_t callback = nullptr;
  void* data = nullptr;
  std::mutex mutex;
  std::vector<Record> records;
  uint64_t offered = 0;
  uint64_t dropped = 0;
};

namespace {

using Kind = rocprofiler_callback_tracing_kind_t;
using OnTable = void(rocprofiler_intercept_table_t, uint64_t, uint64_t, void**, uint64_t, void*);

constexpr auto kOk = ROCPROFILER_STATUS_SUCCESS;
constexpr auto kLocked = ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED;

struct Service {
  std::set<rocprofiler_tracing_operation_t> operations;  // Empty for all.
  rocprofiler_callback_tracing_cb_t callback = nullptr;
  void* data = nullptr;
};

struct Context {
  std::atomic<bool> started = false;
  std::map<Kind, Service> services;
  std::map<rocprofiler_buffer_tracing_kind_t, Buffer*> buffers;
  std::set<rocprofiler_external_correlation_id_request_kind_t> tagged;
  rocprofiler_external_correlation_id_request_cb_t tag = nullptr;
  void* tag_data = nullptr;
};

struct State {
  // Each is 0 before, -1 meanwhile, and 1 after.
  std::atomic<int> initialized = 0;
  std::atomic<int> finalized = 0;
  pid_t process = 0;
  std::vector<rocprofiler_tool_configure_result_t> tools;
  std::deque<Context> contexts;
  std::deque<Buffer> buffers;
  std::vector<std::pair<OnTable*, void*>> on_rocr;
  std::atomic<uint64_t> correlations = 0;
};

State& Get() {
  static auto* const state = new State();
  return *state;
}

Context& Find(rocprofiler_context_id_t id) { return Get().contexts.at(id.handle - 1); }
bool IsOpenToTools() { return Get().initialized == -1; }
int FirstHipNumber() { return IsMode("later") ? 3 : 0; }

void Finalize() {
  Get().finalized = -1;
  if (getpid() == Get().process) AwaitWork();
  for (Context& context : Get().contexts) context.started = false;
  for (const auto& tool : Get().tools) {
    if (tool.finalize != nullptr) tool.finalize(tool.tool_data);
  }
  Get().finalized = 1;
}

std::vector<rocprofiler_configure_func_t> FindTools(rocprofiler_configure_func_t forced) {
  std::vector<rocprofiler_configure_func_t> tools;
  if (forced != nullptr) tools.push_back(forced);
  const auto search = [&](void* library) {
    auto* found =
        reinterpret_cast<rocprofiler_configure_func_t>(dlsym(library, "rocprofiler_configure"));
    if (found != nullptr && std::ranges::count(tools, found) == 0) tools.push_back(found);
    return found != nullptr;
  };
  const char* named = std::getenv("ROCP_TOOL_LIBRARIES");
  std::string list = named != nullptr ? named : "";
  if (list.find(':') == std::string::npos) list += ':';  // Otherwise the last one is dropped.
  for (size_t end = 0; (end = list.find(':')) != std::string::npos; list.erase(0, end + 1)) {
    if (end == 0) continue;
    void* library = dlopen(list.substr(0, end).c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) Fail(dlerror());
    search(library);
  }
  if (search(RTLD_DEFAULT)) {
    for (const link_map* map = _r_debug.r_map->l_next; map != nullptr; map = map->l_next) {
      if (void* library = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD)) search(library);
    }
  }
  return tools;
}

void Initialize(rocprofiler_configure_func_t forced) {
  int before = 0;
  if (!Get().initialized.compare_exchange_strong(before, -1)) return;
  Get().process = getpid();
  std::atexit(Finalize);
  const bool beta = IsMode("beta");
  for (const rocprofiler_configure_func_t configure : FindTools(forced)) {
    rocprofiler_client_id_t id{.size = sizeof(id), .handle = 1};
    const auto* tool = configure(beta ? 600 : ROCPROFILER_VERSION,
                                 beta ? "0.6.0" : ROCPROFILER_VERSION_STRING, 0, &id);
    if (tool != nullptr) Get().tools.push_back(*tool);
  }
  for (const auto& tool : Get().tools)
    tool.initialize([](rocprofiler_client_id_t) {}, tool.tool_data);
  Get().initialized = 1;
}

// The callbacks of one call. Those that hear of its start hear of its end.
class Callbacks {
 public:
  Callbacks(Kind kind, int operation, void* payload)
      : record_{.thread_id = static_cast<uint64_t>(syscall(SYS_gettid)),
                .correlation_id = {.internal = ++Get().correlations},
                .kind = kind,
                .operation = operation,
                .payload = payload} {
    for (const Context& context : Get().contexts) {
      const auto found = context.services.find(kind);
      if (Get().finalized != 0 || !context.started || found == context.services.end()) continue;
      const Service& service = found->second;
      if (service.operations.empty() || service.operations.contains(operation))
        listeners_.push_back({&service, {}});
    }
  }

  void Run(rocprofiler_callback_phase_t phase) {
    record_.phase = phase;
    for (auto& [service, kept] : listeners_) service->callback(record_, &kept, service->data);
  }

 private:
  rocprofiler_callback_tracing_record_t record_;
  std::vector<std::pair<const Service*, rocprofiler_user_data_t>> listeners_;
};

template <class Value>
Value Convert(Value value) {
  return value;
}
rocprofiler_dim3_t Convert(dim3 size) { return {size.x, size.y, size.z}; }

template <class Payload, auto kArguments, class Result, class... Arguments>
void Wrap(Result (*&entry)(Arguments...), Kind kind, int operation) {
  static const auto wrapped = std::tuple(entry, kind, operation);
  entry = [](Arguments... arguments) {
    const auto [next, its_kind, its_operation] = wrapped;
    struct {
      Payload payload;
      std::array<char, 40> growth;
    } room;
    std::memset(static_cast<void*>(&room), 0x5a, sizeof(room));
    Payload& payload = room.payload;
    payload.size = IsMode("later") ? sizeof(room) : sizeof(payload);
    payload.args.*kArguments = {Convert(arguments)...};
    Callbacks callbacks(its_kind, its_operation, &payload);
    callbacks.Run(ROCPROFILER_CALLBACK_PHASE_ENTER);
    if constexpr (std::is_void_v<Result>) {
      next(arguments...);
      callbacks.Run(ROCPROFILER_CALLBACK_PHASE_EXIT);
    } else {
      const Result result = next(arguments...);
      std::memcpy(reinterpret_cast<char*>(&room) + offsetof(Payload, retval) + payload.size -
                      sizeof(payload),
                  &result, sizeof(result));
      callbacks.Run(ROCPROFILER_CALLBACK_PHASE_EXIT);
      return result;
    }
  };
}

void WrapHip(HipDispatchTable& table) {
#define WRAP_HIP(name)                                                                  \
  Wrap<rocprofiler_callback_tracing_hip_api_data_t, &rocprofiler_hip_api_args_t::name>( \
      table.name##_fn, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,                    \
      FirstHipNumber() + ROCPROFILER_HIP_RUNTIME_API_ID_##name);
  STAND_IN_HIP_CALLS(WRAP_HIP)
}

void WrapRoctx(void** tables) {
#define WRAP_ROCTX(Table, KIND, name)                                                         \
  Wrap<rocprofiler_callback_tracing_marker_api_data_t, &rocprofiler_marker_api_args_t::name>( \
      static_cast<roctx##Table##ApiTable_t*>(                                                 \
          tables[ROCPROFILER_CALLBACK_TRACING_MARKER_##KIND##_API - kFirst])                  \
          ->name##_fn,                                                                        \
      ROCPROFILER_CALLBACK_TRACING_MARKER_##KIND##_API,                                       \
      ROCPROFILER_MARKER_##KIND##_API_ID_##name);
  constexpr Kind kFirst = ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API;
  STAND_IN_ROCTX_CALLS(WRAP_ROCTX)
}

}  // namespace

bool IsMode(std::string_view mode) {
  static const char* const chosen = std::getenv("STAND_IN_ROCPROFILER");
  return chosen != nullptr && chosen == mode;
}

rocprofiler_timestamp_t Now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<uint64_t>((time.tv_sec * 1'000'000'000) + time.tv_nsec);
}

void Fail(std::string_view why) {
  std::fprintf(stderr, "rocprofiler-sdk: %s\n", std::string(why).c_str());
  std::abort();
}

bool IsWanted(rocprofiler_buffer_tracing_kind_t kind) {
  return std::ranges::any_of(Get().contexts,
                             [&](auto& each) { return each.buffers.contains(kind); });
}

std::vector<Audience> AskAround(rocprofiler_buffer_tracing_kind_t kind,
                                rocprofiler_external_correlation_id_request_kind_t request) {
  std::vector<Audience> audiences;
  for (const Context& context : Get().contexts) {
    if (!context.started || !context.buffers.contains(kind)) continue;
    Audience& audience = audiences.emplace_back(Audience{context.buffers.at(kind)});
    if (context.tagged.contains(request))
      context.tag(0, {}, request, 1, 0, &audience.tag, context.tag_data);
  }
  return audiences;
}

void Deliver(const std::vector<Audience>& audiences, Record record) {
  for (const auto& [buffer, tag] : audiences) {
    if (Get().finalized > 0) return;
    const std::scoped_lock lock(buffer->mutex);
    if (IsMode("drop") && ++buffer->offered % 10 == 5) {
      ++buffer->dropped;
      continue;
    }
    record.correlation_id.external = tag;
    buffer->records.push_back(record);
    if (buffer->records.size() * sizeof(record) >= buffer->watermark) buffer->Flush();
  }
}

void TellOfSymbol(rocprofiler_callback_phase_t phase, void* symbol) {
  Callbacks(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
            ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, symbol)
      .Run(phase);
}

}  // namespace stand_in

using namespace stand_in;

extern "C" {

int rocprofiler_set_api_table(const char* runtime, uint64_t version, uint64_t instance,
                              void** tables, uint64_t count) {
  Initialize(nullptr);
  const std::string_view name = runtime;
  if (name == "hip") WrapHip(*static_cast<HipDispatchTable*>(*tables));
  if (name == "roctx") WrapRoctx(tables);
  if (name != "hsa") return 0;
  InterceptRocr(*static_cast<HsaApiTable*>(*tables));
  for (const auto& [tell, data] : Get().on_rocr)
    tell(ROCPROFILER_HSA_TABLE, version, instance, tables, count, data);
  return 0;
}

rocprofiler_status_t rocprofiler_is_initialized(int* status) {
  *status = Get().initialized;
  return kOk;
}

rocprofiler_status_t rocprofiler_force_configure(rocprofiler_configure_func_t configure) {
  if (Get().initialized != 0) return kLocked;
  setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
  Initialize(configure);
  return kOk;
}

rocprofiler_status_t rocprofiler_get_timestamp(rocprofiler_timestamp_t* time) {
  *time = Now();
  return kOk;
}

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t* id) {
  if (!IsOpenToTools()) return kLocked;
  if (id->handle != 0) return ROCPROFILER_STATUS_ERROR_CONTEXT_ID_NOT_ZERO;
  Get().contexts.emplace_back();
  id->handle = Get().contexts.size();
  return kOk;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t id) {
  Find(id).started = true;
  return kOk;
}

rocprofiler_status_t rocprofiler_stop_context(rocprofiler_context_id_t id) {
  return Find(id).started.exchange(false) ? kOk : ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND;
}

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    Kind /*kind*/, rocprofiler_tracing_operation_t operation, const char** name,
    uint64_t* /*length*/) {
  switch (operation -= FirstHipNumber()) {
#define NAME(call) \
  case ROCPROFILER_HIP_RUNTIME_API_ID_##call: *name = #call; return kOk;
    STAND_IN_HIP_CALLS(NAME)
    default: *name = "hipPassedBy";
  }
  return operation < ROCPROFILER_HIP_RUNTIME_API_ID_LAST
             ? kOk
             : ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND;
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t id, Kind kind, const rocprofiler_tracing_operation_t* operations,
    size_t count, rocprofiler_callback_tracing_cb_t callback, void* callback_args) {
  if (!IsOpenToTools()) return kLocked;
  const Service service{{operations, operations + count}, callback, callback_args};
  return Find(id).services.emplace(kind, service).second
             ? kOk
             : ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED;
}

rocprofiler_status_t rocprofiler_create_buffer(rocprofiler_context_id_t /*context*/,
                                               size_t /*size*/, size_t watermark,
                                               rocprofiler_buffer_policy_t policy,
                                               rocprofiler_buffer_tracing_cb_t callback, void* data,
                                               rocprofiler_buffer_id_t* id) {
  if (!IsOpenToTools()) return kLocked;
  if (policy != ROCPROFILER_BUFFER_POLICY_LOSSLESS) Fail("such a buffer has no second half");
  Get().buffers.emplace_back(watermark, callback, data);
  id->handle = Get().buffers.size();
  return kOk;
}

rocprofiler_status_t rocprofiler_flush_buffer(rocprofiler_buffer_id_t id) {
  if (Get().finalized > 0) Fail("a flush after finalization");
  Buffer& buffer = Get().buffers.at(id.handle - 1);
  const std::scoped_lock lock(buffer.mutex);
  buffer.Flush();
  return kOk;
}

rocprofiler_status_t rocprofiler_configure_buffer_tracing_service(
    rocprofiler_context_id_t id, rocprofiler_buffer_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t* /*operations*/, size_t /*count*/,
    rocprofiler_buffer_id_t buffer) {
  if (!IsOpenToTools()) return kLocked;
  Find(id).buffers[kind] = &Get().buffers.at(buffer.handle - 1);
  return kOk;
}

rocprofiler_status_t rocprofiler_configure_external_correlation_id_request_service(
    rocprofiler_context_id_t id, const rocprofiler_external_correlation_id_request_kind_t* kinds,
    size_t count, rocprofiler_external_correlation_id_request_cb_t callback, void* callback_args) {
  if (!IsOpenToTools()) return kLocked;
  Context& context = Find(id);
  context.tagged = {kinds, kinds + count};
  context.tag = callback;
  context.tag_data = callback_args;
  return kOk;
}

rocprofiler_status_t rocprofiler_at_intercept_table_registration(OnTable* callback, int tables,
                                                                 void* data) {
  if (Get().initialized > 0) return kLocked;
  if ((tables & ROCPROFILER_HSA_TABLE) != 0) Get().on_rocr.emplace_back(callback, data);
  return kOk;
}

}  // extern "C"
