#include "record/sdk/session/sources.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/symbol.h"
#include "record/recorder/guest.h"
#include "record/sdk/boundary.h"
#include "record/sources/list.h"

namespace gpurec::sdk {
namespace {

using sources::Each;
using sources::Entry;
using sources::Setup;

[[gnu::constructor(102)]] void AddOwnSources() {
  for (const auto make : Each<&Entry::in_program>())
    ProcessRecorder::Get().own_sources().Add(make());
}

// Nothing if it has no library, or that was not built.
std::optional<std::string> PathOf(const Setup& setup) {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&StartSources), &self) == 0) return std::nullopt;
  return sources::FindLibrary(JoinPath(DirectoryOf(self.dli_fname), "gpurec"), setup.library);
}

bool IsLoaded(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

bool IsInUse(const Setup& setup) {
  if (setup.kernels != nullptr) return ProcessRecorder::Get().HasNameWith(setup.kernels);
  return setup.runtime != nullptr && IsLoaded(setup.runtime);
}

// A runtime may have several backends, of which it takes one.
bool IsMissed(const Setup& setup) {
  return IsInUse(setup) && std::ranges::none_of(Each<&Entry::setup>(), [&](const Setup* each) {
           if (each->title == nullptr || std::string_view(each->title) != setup.title) return false;
           const std::optional<std::string> path = PathOf(*each);
           return path && IsLoaded(path->c_str());
         });
}

sources::Notes WhyMissed(const Setup& setup, bool end) {
  const std::optional<std::string> path = PathOf(setup);
  if (path && setup.missed != nullptr) {
    const link_map* map = nullptr;
    void* runtime = dlopen(setup.runtime, RTLD_LAZY | RTLD_NOLOAD);
    if (dlinfo(runtime, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
    return setup.missed(map->l_name, *path);
  }
  if (!end) return {};
  if (!path) return {sources::UnbuiltNote(setup.library)};
  return {std::string(setup.title) +
          " is loaded and was not recorded, as it did not start during a session; start the first "
          "session before the program first calls it, or use: gpurec run -- COMMAND"};
}

void LoadThoseThatAttach() {
  for (const Setup* setup : Each<&Entry::setup>()) {
    const std::optional<std::string> path = setup->attaches ? PathOf(*setup) : std::nullopt;
    if (!path) continue;
    void* library = dlopen(path->c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr)
      throw Failure(GPUREC_ERROR_DEVICE, std::string(dlerror()) + "; install gpurec again");
    auto* get = FindFunction<decltype(gpurec_backend_source)>(library, "gpurec_backend_source");
    sources::Source* source = get != nullptr ? get(recorder::kBackendAbi) : nullptr;
    if (source == nullptr)
      throw Failure(GPUREC_ERROR_DEVICE, *path + " is of another version; install gpurec again");
    ProcessRecorder::Get().Join(*source);
  }
}

}  // namespace

void StartSources() {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  recorder.ShutOutBackends();
  LoadThoseThatAttach();
  if (const char* refusal = recorder.all_sources().Start()) {
    const std::string cause = refusal;
    StopSources();
    throw Failure(GPUREC_ERROR_DEVICE, cause);
  }
  recorder.PollSources();
}

sources::Variables SessionVariables() {
  sources::Variables all;
  for (const Setup* setup : Each<&Entry::setup>()) {
    const std::optional<std::string> path = PathOf(*setup);
    if (!path || setup->offer == nullptr) continue;
    std::ranges::move(setup->offer(*path, sources::Occasion::kSession), std::back_inserter(all));
  }
  return all;
}

void NoteMissedRuntimes(bool end) noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  recorder::Guarded(recorder, [&] {
    for (const Setup* setup : Each<&Entry::setup>()) {
      if (setup->runtime == nullptr || !IsMissed(*setup)) continue;
      for (const std::string& note : WhyMissed(*setup, end))
        recorder.Note(note, ProcessRecorder::Lasts::kForTheRecording);
    }
  });
}

std::vector<std::string> SessionCaveats() {
  std::vector<std::string> caveats;
  for (const Setup* setup : Each<&Entry::setup>()) {
    if (setup->session_caveats == nullptr) continue;
    for (std::string& caveat : setup->session_caveats(ProcessRecorder::Get().settings()))
      caveats.push_back(std::move(caveat));
  }
  return caveats;
}

void FlushSources(Duration patience) noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  if (recorder.has_backends())
    recorder::Guarded(recorder, [&] { recorder.all_sources().Flush(patience); });
}

void StopSources() noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  recorder::Guarded(recorder,
                    [&] { recorder.all_sources().Stop(sources::Source::End::kOfSession); });
}

}  // namespace gpurec::sdk

bool gpurec_backends_share() noexcept {
  using namespace gpurec::sdk;
  ProcessRecorder& recorder = ProcessRecorder::Get();
  // A run shares by itself. Otherwise the first thread that connects sets the clock.
  if (recorder.launched() || ProcessRecorder::Thread() == nullptr) return false;
  try {
    LoadThoseThatAttach();
    return recorder.all_sources().MakeWay(recorder.clock());
  } catch (const std::exception&) {
    return false;  // A session meets the same failure, and can report it.
  }
}

void gpurec_backends_offer(void (*tell)(const char* name, const char* value)) noexcept {
  using namespace gpurec;
  recorder::Guarded(recorder::ProcessRecorder::Get(), [&] {
    for (const sources::Setup* setup : sources::Each<&sources::Entry::setup>()) {
      const std::optional<std::string> path = sdk::PathOf(*setup);
      if (!path || setup->offer == nullptr) continue;
      const sources::Variables variables = setup->offer(*path, sources::Occasion::kSession);
      if (variables.empty() || std::getenv(variables[0].first.c_str()) != nullptr) continue;
      for (const auto& [name, value] : variables) tell(name.c_str(), value.c_str());
    }
  });
}

void gpurec_backends_caveats(void (*tell)(const char* text)) noexcept {
  using namespace gpurec;
  recorder::Guarded(recorder::ProcessRecorder::Get(), [&] {
    if (recorder::ProcessRecorder::Get().launched()) return;
    for (const std::string& caveat : sdk::SessionCaveats()) tell(caveat.c_str());
  });
}

void gpurec_backends_inherit(bool is_tensor, uint32_t gpu, uint64_t address,
                             uint64_t bytes) noexcept {
  using namespace gpurec;
  using enum sources::Holding::Kind;
  recorder::ProcessRecorder& recorder = recorder::ProcessRecorder::Get();
  if (recorder.launched()) return;
  recorder::Guarded(recorder, [&] {
    recorder.all_sources().Inherit({is_tensor ? kTensor : kFromTheDriver, gpu, address, bytes});
  });
}

void gpurec_backends_unseen(void (*tell)(const char* title)) noexcept {
  using namespace gpurec;
  recorder::Guarded(recorder::ProcessRecorder::Get(), [&] {
    for (const sources::Setup* setup : sources::Each<&sources::Entry::setup>()) {
      if (sdk::IsMissed(*setup)) tell(setup->title);
    }
  });
}
