#pragma once

#include <optional>
#include <string>

#include "record/ring/directory.h"

// Where the install is, and how a process is made to load its backends.
namespace gpurec::launch {

// The folder that has our bin and lib.
std::string InstallPrefix();

// The one that has the backends.
std::string LibraryFolder();

// The path of libgpurec_<library>.so. Nothing if `library` is null, or was not built.
std::optional<std::string> InstalledLibrary(const char* library);

// Sets the variables through which this process and all that it starts record into
// `directory`.
void EnterRecordingEnvironment(const ring::RingDirectory& directory);

}  // namespace gpurec::launch
