#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Which files make one run, and which copy of a run is read.
namespace gpurec::files {

// The same for the files that must be read together, as the CSV files of one rocprofv3 run must.
std::string RunKey(const std::string& path);

struct Copy {
  std::vector<uint64_t> runs;  // The identities of those that it holds, where they are known.
  uint64_t bytes = 0;
};

// Of several copies of a run, the longest has the most. Returns the indices of those to read, each
// in the place where its run first comes.
std::vector<size_t> ChooseCopies(std::span<const Copy> copies);

}  // namespace gpurec::files
