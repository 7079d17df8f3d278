// Starting, steering and stopping sessions.

#include "record/sdk/session/session.h"

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <optional>

#include "record/collector/sink.h"
#include "record/collector/snapshot.h"
#include "record/recorder/guest.h"
#include "record/sdk/session/attendant.h"
#include "record/sdk/session/offer.h"
#include "record/sdk/session/session_writer.h"
#include "record/sdk/session/sources.h"
#include "record/sdk/state.h"

namespace gpurec::sdk {
namespace {

// How long the end of a session waits for the GPU work that was launched in it.
constexpr auto kPatienceAtStop = std::chrono::seconds(5);

// Threads: under `mutex`, which is taken before the State's and may be held for long.
struct Control {
  std::mutex mutex;
  std::unique_ptr<SessionWriter> writer;  // Outlasts its session if the sink failed at the stop.
  std::unique_ptr<Attendant> attendant;   // In its place.
  std::string messages;                   // That the last attendant has left.
  std::optional<Offer> offer;  // The Python package makes its own, and warns in place of the notes.
  bool with_backends = false;
};

// A forked child starts with a new one: it has neither the writer's thread nor whoever held the
// lock.
constinit Control* control = nullptr;

[[gnu::constructor(104)]] void Install() {
  control = new Control();
  pthread_atfork(nullptr, nullptr, [] { control = new Control(); });
}

template <class Work>
gpurec_status Controlling(Work work) {
  if (SessionWriter::OnWritersThread()) {
    return Fail(GPUREC_ERROR_STATE, "a sink cannot start, flush or stop a session");
  }
  return Catching([&] {
    const std::scoped_lock lock(control->mutex);
    work(control->writer);
    return GPUREC_OK;
  });
}

bool InSession() {
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  return state.in_session;
}

void RequireSession(const std::unique_ptr<SessionWriter>& writer) {
  if (!writer && !InSession()) throw Failure(GPUREC_ERROR_STATE, "no session has been started");
}

void EndBackends(Duration patience) {
  if (!std::exchange(control->with_backends, false)) return;
  ProcessRecorder& recorder = ProcessRecorder::Get();
  if (control->offer) NoteMissedRuntimes(/*end=*/true);
  control->offer.reset();
  if (!recorder.launched()) recorder.ShutOutBackends();
  FlushSources(patience);
  if (!recorder.launched()) StopSources();
}

void Disconnect(event::Ending ending, int code) {
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  if (!state.in_session) return;
  DrainEvents(state);
  state.in_session = false;
  state.Publish();
  ProcessRecorder::Get().DetachSession(ending, code);
  if (ProcessRecorder::Get().launched()) state.StartNextSession();
}

void StopRecording(event::Ending ending, int code) {
  EndBackends(ending == event::Ending::kExit ? Duration() : kPatienceAtStop);
  gpurec_counters_drain();
  Disconnect(ending, code);
  if (const std::unique_ptr<Attendant> attendant = std::move(control->attendant)) {
    ProcessRecorder::Get().Follow(nullptr);
    control->messages = attendant->Finish();
  }
}

void AtExit(int status, void* /*unused*/) {
  Controlling([&](std::unique_ptr<SessionWriter>& current) {
    const std::unique_ptr<SessionWriter> writer = std::move(current);
    StopRecording(event::Ending::kExit, status);
    if (writer) writer->Finish();
  });
}

void CheckOptions(const gpurec_session_options& options) {
  const int sinks = int{options.path != nullptr} + int{options.sink != nullptr};
  if (sinks > 1 || (sinks == 0 && !ProcessRecorder::Get().launched())) {
    throw Failure(GPUREC_ERROR_ARGUMENT, "give a session either a path or a sink");
  }
  if (options.ring_bytes != 0 &&
      (options.ring_bytes < ring::kMinRingBytes || options.ring_bytes > ring::kMaxRingBytes)) {
    throw Failure(GPUREC_ERROR_ARGUMENT, "a session's ring_bytes is 0, or from 512 KiB to 1 GiB");
  }
  if (options.overhead != 0 &&
      (std::isnan(options.overhead) || options.overhead < 0.001 || options.overhead > 0.5)) {
    throw Failure(GPUREC_ERROR_ARGUMENT, "a session's overhead is 0, or a share from 0.1% to 50%");
  }
}

// Native stacks need a collector that can look their names up.
ring::Settings SettingsOf(const gpurec_session_options& options) {
  return {.stacks = ring::Stacks::kPython,
          .pool_level = (options.flags & GPUREC_SESSION_POOL_LEVEL) != 0,
          .budget_ppm = static_cast<uint32_t>(std::lround(options.overhead * 1e6))};
}

// Creates the trace, if there is to be one, and gives its ring to the recorder.
void Connect(const gpurec_session_options& options, std::unique_ptr<Attendant> attendant) {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  std::unique_ptr<SessionWriter> writer;
  std::optional<ring::MappedRing> ring;
  if (attendant) {
    ring = attendant->Join(recorder.clock(),
                           control->with_backends ? SessionCaveats() : std::vector<std::string>());
  } else if (options.path != nullptr || options.sink != nullptr) {
    writer = std::make_unique<SessionWriter>(options, recorder.clock());
    ring = writer->TakeRing();
  }
  if (ring) {
    // Now, so that it runs before the destructors of the statics that a sink may live in.
    [[maybe_unused]] static const int registered = on_exit(AtExit, nullptr);
  }

  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  DrainEvents(state);
  if (ring) recorder.AttachSession(std::move(*ring));
  if (attendant) recorder.Follow(&attendant->directory().manifest());
  control->writer = std::move(writer);
  control->attendant = std::move(attendant);
  if (control->with_backends && !recorder.launched()) recorder.AdmitBackends();
  state.StartNextSession();
  state.in_session = true;
  state.session_pool_level = (options.flags & GPUREC_SESSION_POOL_LEVEL) != 0;
  state.Publish();
}

// `attendant` may be null.
void Start(const gpurec_session_options& options, std::unique_ptr<Attendant> attendant) {
  CheckOptions(options);
  if (control->writer || InSession()) {
    throw Failure(GPUREC_ERROR_STATE,
                  "there is a session already, and only one can record at a time; end that first");
  }
  ProcessRecorder& recorder = ProcessRecorder::Get();
  if (ProcessRecorder::Thread() == nullptr) throw std::bad_alloc();
  const bool with_backends = (options.flags & GPUREC_SESSION_BACKENDS) != 0;
  if (recorder.launched()) {
    attendant.reset();
  } else {
    recorder.Configure(attendant ? attendant->settings() : SettingsOf(options));
    // First, so that a refusal leaves the file at the path as it is.
    if (with_backends) StartSources();
  }
  control->with_backends = with_backends;
  try {
    if (with_backends && !attendant && !recorder.launched())
      control->offer.emplace(SessionVariables());
    Connect(options, std::move(attendant));
  } catch (const std::exception&) {
    control->offer.reset();
    EndBackends({});
    throw;
  }
  if (control->offer) NoteMissedRuntimes(/*end=*/false);
  if (!control->attendant || !with_backends) return;
  if (recorder.settings().metric_period != Duration() && recorder.HasDevices())
    control->attendant->AwaitMetrics();
  recorder.Admits();  // So that a pause begins with the session.
}

gpurec_status EndSession(void (SessionWriter::*end)()) {
  return Controlling([&](std::unique_ptr<SessionWriter>& writer) {
    RequireSession(writer);
    StopRecording(event::Ending::kStopped, 0);
    if (writer) (*writer.*end)();
    writer.reset();
  });
}

void DrainAll() {
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  DrainEvents(state);
}

// Of the session's file, or else of the run.
void TakeSnapshot(SessionWriter* writer, const char* path, bool replace) {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  const ring::RingDirectory* run = recorder.ConnectToRun() ? recorder.run_directory() : nullptr;
  if (control->attendant) run = &control->attendant->directory();
  const bool of_session = writer != nullptr && writer->writes_file();
  if (!of_session && run == nullptr) {
    throw Failure(GPUREC_ERROR_UNSUPPORTED, "only a recording to a file has snapshots");
  }
  File file;
  try {
    file = collector::CreateTrace(path, replace);
  } catch (const Error& error) {
    throw Failure(GPUREC_ERROR_SINK, std::string(error.what()) + kAnotherPath);
  }
  FlushSources({});
  DrainAll();
  const recorder::SignalBlock no_sigxfsz;
  try {
    of_session ? writer->Snapshot(file) : collector::Snapshot(*run, run->TracePath(), file);
  } catch (const Error& error) {
    if (const auto* failed = dynamic_cast<const SystemError*>(&error)) {
      recorder::DiscardSignalOfWrite(failed->code());
    }
    unlink(path);
    throw Failure(GPUREC_ERROR_SINK, std::string(error.what()) + "; choose another place");
  }
}

gpurec_status SetPaused(bool paused) {
  if (gpurec_recording() == 0) return GPUREC_NOT_RECORDING;
  ProcessRecorder::Get().SetPaused(paused);
  return GPUREC_OK;
}

}  // namespace
}  // namespace gpurec::sdk

using namespace gpurec;
using namespace gpurec::sdk;
using Writer = std::unique_ptr<SessionWriter>;

gpurec_status gpurec_session_start(const gpurec_session_options* options) {
  return Controlling([&](Writer& /*writer*/) { Start(Load(options), nullptr); });
}

gpurec_status gpurec_session_start_attended(const gpurec_session_options* options,
                                            int socket) noexcept {
  return Controlling(
      [&](Writer& /*writer*/) { Start(Load(options), std::make_unique<Attendant>(socket)); });
}

void gpurec_session_variables(void (*tell)(const char* variable)) noexcept {
  Controlling([&](Writer& /*writer*/) {
    if (!control->attendant) return;
    for (const std::string& variable : control->attendant->variables()) tell(variable.c_str());
  });
}

void gpurec_session_messages(void (*tell)(const char* lines)) noexcept {
  Controlling([&](Writer& /*writer*/) { tell(std::exchange(control->messages, {}).c_str()); });
}

gpurec_status gpurec_session_flush() {
  return Controlling([](Writer& writer) {
    RequireSession(writer);
    DrainAll();
    if (writer) writer->Flush();
  });
}

gpurec_status gpurec_session_stop() { return EndSession(&SessionWriter::Finish); }
gpurec_status gpurec_session_abandon() { return EndSession(&SessionWriter::Abandon); }
gpurec_status gpurec_session_defer() { return EndSession(&SessionWriter::Defer); }

gpurec_status gpurec_pause() { return SetPaused(true); }
gpurec_status gpurec_resume() { return SetPaused(false); }

gpurec_status gpurec_snapshot(const char* path, uint32_t flags) {
  if (path == nullptr) return Fail(GPUREC_ERROR_ARGUMENT, "a snapshot needs a path");
  if (gpurec_recording() == 0) return GPUREC_NOT_RECORDING;
  return Controlling([&](Writer& writer) {
    TakeSnapshot(writer.get(), path, (flags & GPUREC_SESSION_REPLACE) != 0);
  });
}
