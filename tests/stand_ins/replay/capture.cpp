#include "stand_ins/replay/capture.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <mutex>
#include <thread>
#include <utility>

namespace replay {
namespace {

// The kinds that the backend asks for.
const std::map<uint32_t, size_t>& RecordSizes() {
  static const auto& sizes = *new std::map<uint32_t, size_t>{
      {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(CUpti_ActivityKernel10)},
      {CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(CUpti_ActivityMemcpy6)},
      {CUPTI_ACTIVITY_KIND_MEMCPY2, sizeof(CUpti_ActivityMemcpyPtoP4)},
      {CUPTI_ACTIVITY_KIND_MEMSET, sizeof(CUpti_ActivityMemset4)}};
  return sizes;
}

constexpr Word kFirstHandle = Word{0x4e56} << 48;

struct State {
  std::recursive_mutex mutex;
  std::ofstream tape{std::getenv("TAPE")};
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::map<std::string, std::string> answers;
  std::map<uint8_t*, Word> lent;  // With their numbers.
  std::map<CUgraphExec, bool> last_wanted;
  Word buffers = 0;
  Word threads = 0;
  std::atomic<Word> handles = kFirstHandle;
  std::atomic<bool> wanted = std::getenv("TAPE_PAUSED") == nullptr;
  std::atomic<bool> timed = false;
  std::atomic<bool> faulted = false;
};

State& state = *new State();  // NOLINT(bugprone-throwing-static-initialization)

// Never destroyed, since CUDA makes calls while a thread ends.
std::map<std::string, std::string>& Noted() {
  thread_local auto& noted = *new std::map<std::string, std::string>();
  return noted;
}

uint64_t Now() { return kEpoch + ToWord((std::chrono::steady_clock::now() - state.start).count()); }

template <class T>
constexpr Field Describe(CUpti_CallbackId call, size_t offset) {
  using enum Field::Type;
  Field field{call, offset, sizeof(T), 0, kOther};  // NOLINT(bugprone-sizeof-expression)
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && std::is_object_v<Pointee>) {
    if constexpr (requires { sizeof(Pointee); }) field.pointee_size = sizeof(Pointee);  // NOLINT
  }
  if (std::is_same_v<T, const char*>) field.type = kText;
  if (std::is_same_v<T, CUstream>) field.type = kStream;
  if (std::is_same_v<T, CUgraph>) field.type = kGraph;
  if (std::is_same_v<T, CUgraph*>) field.type = kNewGraph;
  if (std::is_same_v<T, CUgraphExec*>) field.type = kNewExec;
  if (std::is_same_v<T, CUdeviceptr*>) field.type = kNewMemory;
  return field;
}

std::vector<Field> FieldsOf(CUpti_CallbackId call) {
#define FIELD(call, parameters, name) \
  Describe<decltype(parameters::name)>(call, offsetof(parameters, name)),
  static constexpr auto kFields = std::to_array<Field>({
#include "fields.inc"
  });
  const auto* found = std::ranges::find(kFields, call, &Field::call);
  return {found, std::find_if(found, kFields.end(), [&](auto& f) { return f.call != call; })};
}

std::string ShowParameters(const void* parameters, const std::vector<Field>& fields) {
  if (parameters == nullptr || fields.empty()) return "0 ";
  std::vector<char> copy(fields.back().offset + fields.back().size);  // Without the padding.
  std::map<size_t, std::string> pointers;
  for (const Field& field : fields) {
    std::memcpy(&copy[field.offset], static_cast<const char*>(parameters) + field.offset,
                field.size);
    if (field.pointee_size == 0) continue;
    const char* pointee = *reinterpret_cast<const char**>(&copy[field.offset]);
    pointers[field.offset] =
        field.type == Field::Type::kText ? Show(pointee) : Show(pointee, field.pointee_size);
  }
  return Show(copy.data(), copy.size(), pointers);
}

void SwitchTiming(bool on) {
  if (state.timed.exchange(on) == on) return;
  for (const auto& [kind, size] : RecordSizes()) {
    (on ? cuptiActivityEnable : cuptiActivityDisable)(static_cast<CUpti_ActivityKind>(kind));
  }
  Write("timing " + Show(ToWord(on)));
}

// Like the backend, it switches timing as a launch begins, and takes all that is left at a fault.
std::string OnCall(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const std::string_view name = call.functionName;
  const bool exit = call.callbackSite == CUPTI_API_EXIT;
  const CUresult result = exit ? *static_cast<CUresult*>(call.functionReturnValue) : CUDA_SUCCESS;
  if (name.starts_with("cuProfilerSt")) state.wanted = name == "cuProfilerStart";
  if (!exit && name.starts_with("cuLaunch")) SwitchTiming(state.wanted);
  if (!exit && name == "cuGraphLaunch") {
    // One more replay is timed, to be the one whose ends the untimed replays overwrite.
    CUgraphExec exec = static_cast<const cuGraphLaunch_params*>(call.functionParams)->hGraph;
    SwitchTiming(std::exchange(state.last_wanted[exec], state.wanted) || state.wanted);
  }
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS && !state.faulted.exchange(true)) {
    Flush();
    Flush(true);
  }
  const std::vector<Field> fields = FieldsOf(id);
  if (result == CUDA_SUCCESS) AskAbout(call, fields);
  const bool has_symbol = name.starts_with("cuLaunch") && name.find("Kernel") != std::string::npos;
  return "[ " + Show(call.callbackSite) + Show(call.functionName) +
         ShowParameters(call.functionParams, fields) + Show(&result, sizeof(result)) +
         (has_symbol ? Show(call.symbolName) : Show(ToWord(call.symbolName))) +
         Show(ToWord(call.context)) + Show(call.contextUid) + "0 " + Show(call.correlationId) + "]";
}

std::string OnResource(CUpti_CallbackId id, const CUpti_ResourceData* data) {
  const void* descriptor = data != nullptr ? data->resourceDescriptor : nullptr;
  std::string shown = "0 ";
  if (descriptor == nullptr) {
  } else if (id >= CUPTI_CBID_RESOURCE_MODULE_LOADED && id <= CUPTI_CBID_RESOURCE_MODULE_PROFILED) {
    // The code is left out.
    shown =
        "[ " + Show(static_cast<const CUpti_ModuleResourceData*>(descriptor)->moduleId) + "0 0 ] ";
  } else if (id >= CUPTI_CBID_RESOURCE_GRAPH_CREATED &&
             id != CUPTI_CBID_RESOURCE_STREAM_ATTRIBUTE_CHANGED) {
    AskAbout(id, *static_cast<const CUpti_GraphData*>(descriptor));
    shown = Show(descriptor, sizeof(CUpti_GraphData));
  }
  return Show(data, sizeof(*data), {{offsetof(CUpti_ResourceData, resourceDescriptor), shown}});
}

void OnCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  thread_local bool inside = false;
  if (std::exchange(inside, true)) {  // CUPTI reports our own questions too.
    return;
  }
  Write(domain == CUPTI_CB_DOMAIN_RESOURCE
            ? "resource " + Show(id) + OnResource(id, static_cast<const CUpti_ResourceData*>(data))
            : "driver " + Show(id) + OnCall(id, *static_cast<const CUpti_CallbackData*>(data)));
  inside = false;
}

// Its number, the offsets that CUPTI's iterator finds, the result that ends that, and its words.
std::string ShowBuffer(uint8_t* memory, size_t size) {
  std::vector<Word> offsets;
  CUpti_Activity* record = nullptr;
  CUptiResult result{};
  while ((result = cuptiActivityGetNextRecord(memory, size, &record)) == CUPTI_SUCCESS) {
    offsets.push_back(ToWord(record) - ToWord(memory));
  }
  // The iterator stops at an unfinished record, whose kind has a flag.
  std::map<size_t, std::string> names;
  for (size_t at = 0; at < size && RecordSizes().contains(memory[at]);
       at += RecordSizes().at(memory[at])) {
    if (memory[at] != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    names[at + offsetof(CUpti_ActivityKernel10, name)] =
        Show(reinterpret_cast<const CUpti_ActivityKernel10*>(memory + at)->name);
  }
  size_t used = size;
  while (used > 0 && memory[used - 1] == 0) --used;
  return Show(state.lent.at(memory)) + Show(size) + Show(offsets.data(), offsets.size() * 8) +
         Show(result) + Show(memory, used, names);
}

void Lend(uint8_t** memory, size_t* size, size_t* max_records) {
  *memory = static_cast<uint8_t*>(std::calloc(1, *size = kBufferBytes));
  *max_records = 0;
  const std::scoped_lock lock(state.mutex);
  Write("lend " + Show(state.lent[*memory] = ++state.buffers));
}

void TakeBack(CUcontext /*unused*/, uint32_t /*unused*/, uint8_t* memory, size_t /*size*/,
              size_t filled) {
  const std::scoped_lock lock(state.mutex);
  Write("back " + ShowBuffer(memory, filled));
  state.lent.erase(memory);
}

void Check(CUptiResult result) {
  if (result != CUPTI_SUCCESS) throw std::runtime_error("CUPTI error " + std::to_string(result));
}

}  // namespace

Word NewHandle() { return ++state.handles; }

std::string Show(Word word) {
  std::ostringstream text;
  if (word > kFirstHandle && word <= state.handles) {
    text << '$' << std::hex << word - kFirstHandle;
  } else if (word >= kEpoch && word < kEpoch + (kEpoch / 1000)) {
    text << '@' << word - kEpoch;
  } else {
    text << std::hex << word;
  }
  return text.str() + ' ';
}

std::string Show(const char* text) {
  return text != nullptr ? (std::ostringstream() << std::quoted(text) << ' ').str() : "0 ";
}

std::string Show(const void* object, size_t size, const std::map<size_t, std::string>& pointers) {
  if (object == nullptr) return "0 ";
  std::string text = "[ ";
  for (size_t at = 0; at < size; at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, static_cast<const char*>(object) + at, std::min(sizeof(word), size - at));
    text += pointers.contains(at) ? pointers.at(at) : Show(word);
  }
  return text + "] ";
}

void Note(const std::string& question, int result, const void* answer, size_t size) {
  Noted()[question] = Show(ToWord(result)) + Show(size) + Show(answer, size);
}

void Write(const std::string& line) {
  const std::scoped_lock lock(state.mutex);
  thread_local const Word thread = state.threads++;
  const std::string head = std::to_string(Now() - kEpoch) + ' ' + std::to_string(thread) + ' ';
  for (const auto& [question, answer] : std::exchange(Noted(), {})) {
    if (std::exchange(state.answers[question], answer) == answer) continue;
    state.tape << head << "answer " << Show(question.c_str()) << answer << '\n';
  }
  state.tape << head << line << '\n';
}

void Flush(bool forced) {
  std::thread([&] {
    Write("flush " + Show(ToWord(forced)));
    Check(cuptiActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0));
    const std::scoped_lock lock(state.mutex);
    for (const auto& [memory, number] : state.lent)
      Write("held " + ShowBuffer(memory, kBufferBytes));
    state.tape.flush();
  }).join();
}

}  // namespace replay

extern "C" int InitializeInjection() {
  using namespace replay;
  CUpti_SubscriberHandle subscriber = nullptr;
  AskAboutVersions();
  Check(cuptiSubscribe(&subscriber, OnCallback, nullptr));
  Check(cuptiActivityRegisterTimestampCallback(Now));
  Check(cuptiActivityRegisterCallbacks(Lend, TakeBack));
  for (const auto attribute : {CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                               CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED}) {
    uint8_t value = 1;
    size_t size = sizeof(value);
    Check(cuptiActivitySetAttribute(attribute, &size, &value));
  }
  SwitchTiming(state.wanted);
  Check(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
  Check(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE));
  Write("inject");
  return 1;
}
