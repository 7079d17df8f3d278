// A user's own profiler plugin, with the one version VERSION of NCCL's interface. It asks for the
// events in PLUGIN_MASK, prints the type of each that it gets, and aborts on a context, a handle or
// a parent that is not its own.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "record/sources/nccl/api.h"

namespace {

char own_context = 0;
char own_handle = 0;
std::atomic<int> open_events = 0;

int Expect(bool holds) {
  if (!holds) std::abort();
  return 0;
}

int Begin(void** context, int* mask) {
  *context = &own_context;
  *mask = static_cast<int>(std::strtol(std::getenv("PLUGIN_MASK"), nullptr, 0));
  return 0;
}

[[maybe_unused]] int BeginFrom5(void** context, uint64_t /*hash*/, int* mask) {
  return Begin(context, mask);
}

int Start(void* context, void** handle, void* described) {
  const auto& event = *static_cast<const gpurec::nccl::Event<VERSION, int>*>(described);
  std::printf("plugin: start %d\n", static_cast<int>(event.type));
  *handle = &own_handle;
  ++open_events;
  return Expect(context == &own_context &&
                (event.parent == nullptr || event.parent == &own_handle));
}

int Stop(void* handle) {
  --open_events;
  return Expect(handle == &own_handle);
}

int RecordState(void* handle, int /*state*/, void* /*arguments*/) {
  return Expect(handle == &own_handle);
}

int Finalize(void* context) {
  std::printf("plugin: end with %d open\n", open_events.load());
  std::fflush(stdout);
  return Expect(context == &own_context);
}

}  // namespace

extern "C" const gpurec::nccl::Table SYMBOL{
    "other",
    VERSION < 5 ? reinterpret_cast<void (*)()>(Begin) : reinterpret_cast<void (*)()>(BeginFrom5),
    Start,
    Stop,
    RecordState,
    Finalize};
