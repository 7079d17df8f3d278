// What rocprofiler-sdk calls in each library that ROCP_TOOL_LIBRARIES names. It does so once, as
// the first of ROCm's runtimes starts, or sooner if another tool asks it to.

#include <fmt/format.h>

#include <thread>

#include "base/process.h"
#include "record/recorder/guest.h"
#include "record/sources/common/ticker.h"
#include "record/sources/rocprofiler/roctx.h"

namespace gpurec::rocprofiler {
namespace {

using sources::Ticker;

constexpr auto kHarvestPeriod = std::chrono::milliseconds(20);
constexpr auto kLongestWaitForKernel = std::chrono::seconds(10);  // Of scratch.
constexpr size_t kBufferBytes = 256 * kKiB;

// Ownership: never destroyed, since rocprofiler-sdk calls back until the process has gone.
class Tool final : public sources::Source {
 public:
  // Throws Error.
  Tool(recorder::Recorder& recorder, void* library) : recorder_(recorder), sdk_{library} {}

  // Throws Error, and is then never called back.
  void Subscribe();

  bool records() const { return has_rocr_; }
  bool IsIdle() { return forked_ || stopped_ || work_.IsIdle(); }

  sources::TracedStream Locate(sources::NativeStream stream) noexcept override {
    Place place;
    if (stream.api != event::Api::kHsa || forked_) return {};
    recorder::Guarded(recorder_,
                      [&] { place = calls_.Locate(static_cast<hipStream_t>(stream.handle)); });
    return {place.device, place.stream};
  }

  void Flush(Duration patience) noexcept override {
    const Time deadline = recorder_.clock().Now() + patience;
    // A record comes from a thread of ROCr's, a little after a wait for its work has returned.
    while (!forked_ && !stopped_) {
      ticker_->TickNow(std::max<Duration>(patience, kHarvestPeriod));
      if (work_.IsIdle() || recorder_.clock().Now() >= deadline) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // A child cannot use its parent's runtime, but its exit handlers may call it.
  void OnFork(Fork stage) noexcept override { forked_ = forked_ || stage == Fork::kInChild; }

  // This comes before rocprofiler-sdk's own exit handler, after which no buffer may be flushed.
  void Stop(End end) noexcept override {
    if (end == End::kOfProcess && !forked_ && !stopped_.exchange(true)) ticker_->Stop();
  }

  // By now rocprofiler-sdk has waited for all work.
  void Finalize() noexcept {
    Stop(End::kOfProcess);
    if (!forked_) Harvest(Ticker::Tick::kLast);
  }

 private:
  Sdk::Context NewContext() const {
    Sdk::Context context{};
    Sdk::Check(sdk_.create_context(&context), "make a context");
    return context;
  }

  void Harvest(Ticker::Tick tick) noexcept {
    recorder_.NoteAlive();
    if (!work_.IsIdle() || tick == Ticker::Tick::kLast) sdk_.flush_buffer(buffer_);
    const Time until =
        tick == Ticker::Tick::kLast ? Time::max() : recorder_.clock().Now() - kLongestWaitForKernel;
    recorder::Guarded(recorder_, [&] { scratch_.GiveUpUntil(until); });
  }

  // For what rocprofiler-sdk calls back with.
  static void Run(void* data, auto work) noexcept {
    const recorder::KeepErrno keep_errno;
    Tool& tool = *static_cast<Tool*>(data);
    if (tool.subscribed_) recorder::Guarded(tool.recorder_, [&] { work(tool); });
  }

  void OnCallback(const rocprofiler_callback_tracing_record_t& record, uint64_t& ours);
  void SubscribeToCalls();
  void SubscribeToWork();

  recorder::Recorder& recorder_;
  Sdk sdk_;
  Sdk::Context for_calls_ = NewContext();
  Sdk::Context for_kernels_ = NewContext();
  Sdk::Context for_copies_ = NewContext();
  rocprofiler_buffer_id_t buffer_{};
  std::atomic<bool> subscribed_ = false;
  std::atomic<bool> has_rocr_ = false;
  std::atomic<bool> forked_ = false;
  std::atomic<bool> stopped_ = false;
  Places places_{sdk_, recorder_};
  Kernels kernels_{recorder_};
  Scratch scratch_{recorder_, places_};
  Work work_{sdk_, recorder_, places_, kernels_, scratch_};
  Timing timing_{sdk_, for_kernels_, for_copies_};
  Calls calls_{sdk_, {recorder_, places_, kernels_, work_, timing_, has_rocr_}};
  Roctx roctx_{recorder_, calls_};
  Ticker* ticker_ = nullptr;
};

void Tool::OnCallback(const rocprofiler_callback_tracing_record_t& record, uint64_t& ours) {
  if (forked_ && record.kind != ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API) return;
  if (record.kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API) [[likely]] {
    calls_.OnCallback(record, ours);
  } else if (record.kind == ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT) {
    const auto& symbol = *static_cast<const Kernels::Symbol*>(record.payload);
    record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD ? kernels_.OnLoad(symbol)
                                                    : kernels_.OnUnload(symbol);
  } else {
    roctx_.OnCallback(record);
  }
}

void Tool::SubscribeToCalls() {
  const auto ask = [this](rocprofiler_callback_tracing_kind_t kind,
                          const std::vector<rocprofiler_tracing_operation_t>& operations) {
    const auto on_callback = [](rocprofiler_callback_tracing_record_t record,
                                rocprofiler_user_data_t* ours, void* data) {
      Run(data, [&](Tool& tool) { tool.OnCallback(record, ours->value); });
    };
    Sdk::Check(sdk_.ask_for_callbacks(for_calls_, kind, operations.data(), operations.size(),
                                      on_callback, this),
               "call back");
  };
  ask(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, calls_.Operations());
  ask(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
      {ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER});
  for (const auto kind : Roctx::kKinds) ask(kind, {});

  const auto on_rocr = [](rocprofiler_intercept_table_t /*type*/, uint64_t /*version*/,
                          uint64_t /*instance*/, void** tables, uint64_t /*count*/, void* data) {
    Run(data, [&](Tool& tool) {
      tool.has_rocr_ = true;
      tool.scratch_.Listen(*static_cast<HsaApiTable*>(tables[0]));
    });
  };
  Sdk::Check(sdk_.ask_for_tables(on_rocr, ROCPROFILER_HSA_TABLE, this), "tell of ROCr");
}

void Tool::SubscribeToWork() {
  const auto on_records = [](Sdk::Context /*context*/, rocprofiler_buffer_id_t /*buffer*/,
                             rocprofiler_record_header_t** records, size_t count, void* data,
                             uint64_t dropped) {
    Run(data, [&](Tool& tool) { tool.work_.OnRecords({records, count}, dropped); });
  };
  // A buffer that may discard has only one half, and takes no record at all after a flush.
  Sdk::Check(sdk_.create_buffer(for_kernels_, kBufferBytes, kBufferBytes / 2,
                                ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, this, &buffer_),
             "make a buffer");

  const auto on_request = [](rocprofiler_thread_id_t /*thread*/, Sdk::Context /*context*/,
                             rocprofiler_external_correlation_id_request_kind_t kind,
                             rocprofiler_tracing_operation_t /*operation*/, uint64_t /*its_own*/,
                             rocprofiler_user_data_t* tag, void* data) {
    tag->value = 0;
    Run(data, [&](Tool& tool) {
      const bool is_kernel = kind == ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH;
      if (!is_kernel) tool.work_.CountCopy();
      if (!tool.forked_) tag->value = tool.calls_.Tag(is_kernel);
    });
    return 0;
  };
  const auto ask = [&](Sdk::Context context, rocprofiler_buffer_tracing_kind_t kind,
                       rocprofiler_external_correlation_id_request_kind_t tagged) {
    Sdk::Check(sdk_.ask_for_records(context, kind, nullptr, 0, buffer_), "time work");
    Sdk::Check(sdk_.ask_to_tag(context, &tagged, 1, on_request, this), "tag work");
  };
  ask(for_kernels_, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
      ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH);
  ask(for_copies_, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY,
      ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY);
}

void Tool::Subscribe() {
  const recorder::SignalBlock inherited;  // By the thread that it makes for the buffer.
  SubscribeToCalls();
  SubscribeToWork();
  Sdk::Check(sdk_.start_context(for_calls_), "start");
  if (timing_.Want(true) == Timing::State()) throw Error("it refused to start timing");
  ticker_ =
      new Ticker("gpurec-rocprof", kHarvestPeriod, [this](Ticker::Tick tick) { Harvest(tick); });
  recorder_.Join(*this);
  sources::FollowProcess(*this);
  subscribed_ = true;
}

constinit std::atomic<Tool*> tool = nullptr;

void AdviseOfFallback(recorder::Recorder& recorder, std::string_view cause,
                      std::string_view remedy) {
  recorder.Advise(fmt::format("rocprofiler-sdk was not used, so there are no HIP calls: {}; {}",
                              cause, remedy));
}

int Initialize(rocprofiler_client_finalize_t of_the_sdk, void* data) noexcept {
  const recorder::KeepErrno keep_errno;
  auto& recorder = *static_cast<recorder::Recorder*>(data);
  recorder::Guarded(recorder, [&] {
    try {
      Dl_info sdk{};
      dladdr(reinterpret_cast<void*>(of_the_sdk), &sdk);
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): Guarded catches that.
      auto* made = new Tool(recorder, dlopen(sdk.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
      made->Subscribe();
      tool = made;
    } catch (const std::runtime_error& error) {
      AdviseOfFallback(recorder, error.what(), "upgrade gpurec, or set GPUREC_ROCM=hsa");
    }
  });
  return tool != nullptr ? 0 : -1;
}

void Finalize(void* /*data*/) noexcept {
  if (Tool* ending = tool) ending->Finalize();
}

bool CanRecord(recorder::Recorder& recorder, uint32_t version, const char* release) {
  // Records have other layouts in the betas of ROCm 6, and may have in any later major version.
  if (const uint32_t major = version / 10000; major != ROCPROFILER_VERSION_MAJOR) {
    AdviseOfFallback(recorder, fmt::format("it is release {}, and gpurec knows only 1.x", release),
                     major < ROCPROFILER_VERSION_MAJOR ? "ROCm 7 has that" : "upgrade gpurec");
    return false;
  }
  if (EnvironmentValue("AMD_DIRECT_DISPATCH") == "0") {
    AdviseOfFallback(recorder, "AMD_DIRECT_DISPATCH=0 parts work from the call that launched it",
                     "unset that");
    return false;
  }
  return true;
}

}  // namespace
}  // namespace gpurec::rocprofiler

extern "C" [[gnu::visibility("default")]] rocprofiler_tool_configure_result_t*
rocprofiler_configure(uint32_t version, const char* runtime_version, uint32_t /*priority*/,
                      rocprofiler_client_id_t* client_id) {
  using namespace gpurec;
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  if (recorder == nullptr) return nullptr;
  bool able = false;
  recorder::Guarded(*recorder,
                    [&] { able = rocprofiler::CanRecord(*recorder, version, runtime_version); });
  if (!able) return nullptr;
  client_id->name = "gpurec";
  static rocprofiler_tool_configure_result_t result{.size = sizeof(result),
                                                    .initialize = rocprofiler::Initialize,
                                                    .finalize = rocprofiler::Finalize,
                                                    .tool_data = recorder};
  return &result;
}

// For the HSA source, which ROCr loads after it has given rocprofiler-sdk its tables.
extern "C" [[gnu::visibility("default")]] bool gpurec_rocprofiler_records() noexcept {
  const gpurec::rocprofiler::Tool* tool = gpurec::rocprofiler::tool;
  return tool != nullptr && tool->records();
}

// For that source's compiler counters, which are read once all work has ended.
extern "C" [[gnu::visibility("default")]] bool gpurec_rocprofiler_is_idle() noexcept {
  gpurec::rocprofiler::Tool* tool = gpurec::rocprofiler::tool;
  return tool == nullptr || tool->IsIdle();
}
