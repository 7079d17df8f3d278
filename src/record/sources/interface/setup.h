#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpurec::ring {
struct Settings;
}

namespace gpurec::sources {

// A line of `gpurec doctor`.
struct Verdict {
  enum class Status : uint8_t {
    kOk,
    kAbsent,  // This machine has no such thing.
    kProblem,
  };

  Status status{};
  std::string detail;  // With the remedy, unless all is well.
};

// What a check is given. It runs in a process of its own, which is being recorded.
struct Trial {
  bool built = false;                                      // The source's library is there.
  std::function<std::optional<std::string>()> first_note;  // Of the recorder in this process.
};

enum class Occasion : uint8_t { kRun, kRunOnABudget, kSession };

using Variables = std::vector<std::pair<std::string, std::string>>;
using Notes = std::vector<std::string>;

// What is known of a source from outside: how a program is made to load it, and why that may fail.
// Whatever a source has no use for stays blank.
struct Setup {
  // Its own library is libgpurec_<library>.so. A session can load that at any time if it
  // `attaches`, and otherwise only `runtime` can, as it starts.
  const char* library = nullptr;
  bool attaches = false;
  const char* runtime = nullptr;  // As it is asked for: "libOpenCL.so.1".
  const char* title = nullptr;    // What users call that.

  // For a runtime that is loaded far more often than it is used: a part of its kernels' names.
  const char* kernels = nullptr;

  // The variables that have the runtime load `path`, given those that are set now. A block of
  // Python sets them only if the first is not set.
  Variables (*offer)(const std::string& path, Occasion occasion) = nullptr;

  // What is sure to keep it from recording, as a run starts.
  Notes (*obstacles)() = nullptr;

  // What may have kept it from recording, after a run in which no process recorded anything.
  // `in_use` is the path of the runtime, if a process was seen to have loaded it.
  Notes (*explain)(bool built, const std::optional<std::string>& in_use) = nullptr;

  // What a session that starts now cannot record of that, though a run could.
  Notes (*session_caveats)(const ring::Settings& settings) = nullptr;

  // For a session, if `runtime` is loaded at `in_use` and has not loaded `path`: why not. Nothing
  // if it has yet to start. Without this, a session says as it ends that it may have come too late.
  Notes (*missed)(const std::string& in_use, const std::string& path) = nullptr;

  // Its line in `gpurec doctor`.
  const char* topic = nullptr;
  Verdict (*check)(const Trial& trial) = nullptr;
};

// The path of libgpurec_<library>.so in `folder`. Nothing if `library` is null, or was not built.
std::optional<std::string> FindLibrary(const std::string& folder, const char* library);

// Under an outer gpurec run, the variables already name backends, which ours replace.
bool IsABackend(std::string_view path);

// For a source that was left out of the build.
Verdict Unbuilt(std::string_view title);
std::string UnbuiltNote(std::string_view library);

}  // namespace gpurec::sources
