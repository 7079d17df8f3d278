#pragma once

#include <string>
#include <vector>

namespace gpurec::sources {

// The releases of CUDA whose CUPTI lays out its records as we read them.
constexpr int kOldestCuda = 12;
constexpr int kNewestCuda = 13;

// Where to look for CUPTI, the best fit first; a name with no slash is for the loader to find.
// `loaded` has the paths of the libraries that the program has loaded, and `wheels` the folders
// that it may import NVIDIA's wheels from.
std::vector<std::string> CuptiCandidates(const std::vector<std::string>& loaded,
                                         const std::vector<std::string>& wheels, int driver_major);

std::vector<std::string> LoadedLibraries();

// The folders that this process imports Python packages from, as far as they can be told without
// the interpreter's lock. Empty if it is no Python.
std::vector<std::string> PackageFolders(const std::vector<std::string>& loaded);

// `folders`, and those from which any process has loaded these libraries.
std::vector<std::string> PackageFoldersOf(const std::vector<std::string>& loaded,
                                          std::vector<std::string> folders = {});

}  // namespace gpurec::sources
