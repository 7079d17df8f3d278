// What NCCL finds in the library that NCCL_PROFILER_PLUGIN names.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "record/recorder/guest.h"
#include "record/sources/nccl/calls.h"
#include "record/sources/nccl/other_plugin.h"

namespace gpurec::nccl {
namespace {

constexpr int kFirstWithCalls = 5;

// What NCCL keeps for us with each communicator.
struct Context {
  std::atomic<bool> taken = false;
  Communicator* ours = nullptr;  // Null if nothing is recorded.
  void* other = nullptr;
  bool has_other = false;  // The other plugin has accepted the communicator.
};

// Far more than a GPU has memory for.
constinit std::array<Context, 16384> contexts;

struct Process {
  recorder::Recorder* recorder = gpurec_backend_recorder(recorder::kBackendAbi);
  OtherPlugin other;
  std::atomic<const Table*> other_table = nullptr;  // In the version that NCCL has chosen.
  std::atomic<int*> mask = nullptr;                 // NCCL's, once it has chosen.
  std::atomic<int> other_mask = 0;                  // As it was when that was last set.
  std::atomic<uint64_t> batches = 0;
  std::atomic<bool> offered = false;
};

constinit Process* process = nullptr;

struct ThreadState {
  uint64_t batch = 0;
  Communicator* launched = nullptr;   // By this thread, in this batch.
  Communicator* capturing = nullptr;  // Until the launch's event stops.
};

constinit thread_local ThreadState this_thread;

// NCCL stops only the events that have a handle.
constinit char own_handle = 0;

template <int kVersion>
void UpdateMask() {
  constexpr int kOurs =
      kColl | kP2p |
      (kVersion >= kFirstWithCalls ? kGroupApi | kCollApi | kP2pApi | kKernelLaunch : 0);
  const int theirs = process->other_mask = process->other.mask();
  std::atomic_ref(*process->mask.load()).store((process->recorder != nullptr ? kOurs : 0) | theirs);
}

// `init_other` calls the other plugin's `init`, with a place for its context and its mask.
template <int kVersion>
int Init(void** context, int* mask, uint64_t hash, int size, int member, auto init_other) noexcept {
  auto* made =
      std::ranges::find_if(contexts, [](Context& each) { return !each.taken.exchange(true); });
  *context = made != contexts.end() ? made : nullptr;
  process->mask = mask;
  if (made == contexts.end()) return 0;
  if (process->recorder != nullptr) {
    recorder::Guarded(*process->recorder, [&] {
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): Guarded catches it.
      made->ours = new Communicator(*process->recorder, hash, size, member);
    });
  }
  if (const Table* other = process->other_table = process->other.TableOf(kVersion))
    made->has_other = init_other(other->init, &made->other, process->other.mask_address()) == 0;
  UpdateMask<kVersion>();
  return 0;
}

template <int kVersion>
int InitFrom1(void** context, int* mask) noexcept {
  return Init<kVersion>(context, mask, 0, 0, -1, [](auto init, void** theirs, int* their_mask) {
    return reinterpret_cast<InitOf1*>(init)(theirs, their_mask);
  });
}

int InitFrom4(void** context, int* mask, const char* name, uint64_t hash, int nodes, int size,
              int member, void* logger) noexcept {
  return Init<4>(context, mask, hash, size, member, [&](auto init, void** theirs, int* their_mask) {
    return reinterpret_cast<InitOf4*>(init)(theirs, their_mask, name, hash, nodes, size, member,
                                            logger);
  });
}

template <int kVersion>
int InitFrom5(void** context, uint64_t hash, int* mask, const char* name, int nodes, int size,
              int member, void* logger) noexcept {
  return Init<kVersion>(context, mask, hash, size, member,
                        [&](auto init, void** theirs, int* their_mask) {
                          return reinterpret_cast<InitOf5*>(init)(theirs, hash, their_mask, name,
                                                                  nodes, size, member, logger);
                        });
}

template <int kVersion, class Body>
const Event<kVersion, Body>& As(const void* event) {
  return *static_cast<const Event<kVersion, Body>*>(event);
}

template <int kVersion, class Body>
void TakeLaunched(Communicator& communicator, const void* event) {
  const auto take = [&](uint64_t hash, int member, const Body& body) {
    if constexpr (requires { body.sequence; }) {
      communicator.OnLaunched(hash, member, CallOf(body), body.sequence);
    } else {
      communicator.OnLaunched(hash, member, CallOf(body), 0);
    }
  };
  if constexpr (kVersion < 4) {
    const auto& [type, parent, member, body] = As<kVersion, Named<Body>>(event);
    take(body.communicator.hash, member, body.call);
  } else {
    take(0, -1, As<kVersion, Body>(event).body);
  }
}

template <int kVersion>
  requires(kVersion < kFirstWithCalls)
void Take(Communicator& communicator, uint64_t type, const void* event) {
  using Word = std::conditional_t<kVersion == 1, uint8_t, const char*>;
  using Message = std::conditional_t<kVersion == 1, P2pBodyOf1, P2pBody>;
  if (type == kColl) TakeLaunched<kVersion, CollBody<Word>>(communicator, event);
  if (type == kP2p) TakeLaunched<kVersion, Message>(communicator, event);
}

template <int kVersion>
  requires(kVersion >= kFirstWithCalls)
void Take(Communicator& communicator, uint64_t type, const void* event) {
  ThreadState& thread = this_thread;
  const auto take_call = [&](const auto& body) {
    communicator.OnCall(CallOf(body), thread.batch, body.captured);
  };
  const auto take_hand_over = [&](const auto& body) {
    communicator.OnHandOver(CallOf(body), thread.launched == &communicator);
  };
  switch (type) {
    case kGroupApi: thread = {.batch = ++process->batches}; break;
    case kCollApi: take_call(As<kVersion, CollApiBody>(event).body); break;
    case kP2pApi: take_call(As<kVersion, P2pApiBody>(event).body); break;
    case kColl: take_hand_over(As<kVersion, CollBody<const char*>>(event).body); break;
    case kP2p: take_hand_over(As<kVersion, P2pBody>(event).body); break;
    case kKernelLaunch:
      thread.launched = &communicator;
      if (communicator.OnLaunch()) thread.capturing = &communicator;
      break;
    default: break;
  }
}

// Null for that of another process, which a proxy may be working for.
Context* OwnContext(void* context) {
  auto* const given = static_cast<Context*>(context);
  const bool is_own = !std::less()(given, contexts.begin()) && std::less()(given, contexts.end());
  return is_own ? given : nullptr;
}

template <int kVersion>
int Start(void* context, void** handle, void* event) noexcept {
  const recorder::KeepErrno keep_errno;
  const uint64_t type = *static_cast<decltype(Event<kVersion, int>::type)*>(event);
  const Context* own = OwnContext(context);
  *handle = nullptr;
  if (own != nullptr && own->ours != nullptr)
    recorder::Guarded(*process->recorder, [&] { Take<kVersion>(*own->ours, type, event); });
  int status = 0;
  if (const Table* other = process->other_table.load(std::memory_order_relaxed)) {
    if ((own != nullptr ? own->has_other : context != nullptr) && process->other.Wants(type))
      status = other->start(own != nullptr ? own->other : context, handle, event);
    if (process->other.mask() != process->other_mask.load(std::memory_order_relaxed))
      UpdateMask<kVersion>();
  }
  if (this_thread.capturing != nullptr && *handle == nullptr) *handle = &own_handle;
  return status;
}

const Table* OwnerOf(const void* handle) {
  return handle != nullptr && handle != &own_handle ? process->other_table.load() : nullptr;
}

int Stop(void* handle) noexcept {
  if (Communicator* capturing = std::exchange(this_thread.capturing, nullptr))
    capturing->OnCaptured();
  const Table* other = OwnerOf(handle);
  return other != nullptr ? other->stop(handle) : 0;
}

int RecordState(void* handle, int state, void* arguments) noexcept {
  const Table* other = OwnerOf(handle);
  return other != nullptr ? other->record_state(handle, state, arguments) : 0;
}

int Finalize(void* context) noexcept {
  Context* own = OwnContext(context);
  if (own == nullptr) return 0;
  if (own->ours != nullptr) recorder::Guarded(*process->recorder, [&] { own->ours->OnEnd(); });
  const int status = own->has_other ? process->other_table.load()->finalize(own->other) : 0;
  own->ours = nullptr;
  own->has_other = false;
  own->taken = false;
  return status;
}

template <int kVersion>
const Table* OwnTable() {
  static const Table table{"gpurec",
                           [] {
                             using Erased = void (*)();
                             if constexpr (kVersion < 4) {
                               return reinterpret_cast<Erased>(InitFrom1<kVersion>);
                             } else if constexpr (kVersion == 4) {
                               return reinterpret_cast<Erased>(InitFrom4);
                             } else {
                               return reinterpret_cast<Erased>(InitFrom5<kVersion>);
                             }
                           }(),
                           Start<kVersion>,
                           Stop,
                           RecordState,
                           Finalize};
  return &table;
}

void Note(const std::string& text) {
  if (process->recorder != nullptr) process->recorder->Note(text);
}

// NCCL takes the first version that it finds, going down. So we have just those that the other
// plugin has, and where we do not know one, NCCL gets the other plugin's own.
template <int kVersion>
const Table* Offer() noexcept {
  if (process == nullptr) return nullptr;
  const Table* other = process->other.TableOf(kVersion);
  if constexpr (kVersion <= kNewestKnownVersion) {
    if (process->other && other == nullptr) return nullptr;
    process->offered = true;
    return OwnTable<kVersion>();
  } else {
    if (other == nullptr) return nullptr;
    process->offered = true;
    if (process->recorder == nullptr) return other;
    recorder::Guarded(*process->recorder, [] {
      Note(
          fmt::format("collectives have no groups or bytes, because {} has version {} of NCCL's "
                      "profiler interface, and gpurec can share only up to version {}; run "
                      "without that plugin, or upgrade gpurec",
                      process->other.name(), kVersion, kNewestKnownVersion));
    });
    return other;
  }
}

void NoteIfUnused() noexcept {
  if (process->offered || process->recorder == nullptr) return;
  recorder::Guarded(*process->recorder, [] {
    Note(
        "collectives have no groups or bytes, because this NCCL takes no version of its profiler "
        "interface that " +
        (process->other ? process->other.name() + " has; run without that plugin"
                        : "gpurec has; upgrade gpurec"));
  });
}

[[gnu::constructor]] void Load() noexcept {
  const recorder::KeepErrno keep_errno;
  try {
    process = new Process();
    std::atexit(NoteIfUnused);
  } catch (const std::exception&) {
    process = nullptr;  // NCCL then finds no version.
  }
}

}  // namespace
}  // namespace gpurec::nccl

// Each name is an indirect symbol, so that what dlsym gives for it is decided as it is asked for.
// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define GPUREC_OFFER(version)                                                \
  extern "C" {                                                               \
  using Offered##version = void();                                           \
  [[gnu::used]] static Offered##version* gpurec_offer_##version() noexcept { \
    return reinterpret_cast<Offered##version*>(                              \
        const_cast<gpurec::nccl::Table*>(gpurec::nccl::Offer<version>()));   \
  }                                                                          \
  [[gnu::visibility("default"), gnu::ifunc("gpurec_offer_" #version)]] void  \
  ncclProfiler_v##version();                                                 \
  }
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

// NOLINTBEGIN(misc-use-anonymous-namespace): an indirect symbol needs a plain name.
GPUREC_OFFER(1)
GPUREC_OFFER(2)
GPUREC_OFFER(3)
GPUREC_OFFER(4)
GPUREC_OFFER(5)
GPUREC_OFFER(6)
GPUREC_OFFER(7)
GPUREC_OFFER(8)
GPUREC_OFFER(9)
GPUREC_OFFER(10)
GPUREC_OFFER(11)
GPUREC_OFFER(12)
GPUREC_OFFER(13)
GPUREC_OFFER(14)
GPUREC_OFFER(15)
GPUREC_OFFER(16)
// NOLINTEND(misc-use-anonymous-namespace)
