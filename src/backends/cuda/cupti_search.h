#pragma once

#include <string>
#include <vector>

namespace gpurec::cuda {

// The releases of CUDA whose CUPTI lays out its records as we read them.
constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;

// Where to look for CUPTI, the best fit first; a name with no slash is for the loader to find.
// `loaded` has the paths of the libraries that the program has loaded.
std::vector<std::string> CuptiCandidates(const std::vector<std::string>& loaded, int driver_major);

std::vector<std::string> LoadedLibraries();

}  // namespace gpurec::cuda
