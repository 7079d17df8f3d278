#include "read/files/runs.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "read/files/capture/formats.h"

namespace gpurec::files {

std::string RunKey(const std::string& path) {
  const auto [start, ending] = imports::RocprofCsvSet(path);
  // Every run has this table. Without it, files with like names may be of any runs.
  const std::string agents = start + "agent_info" + ending;
  return ending.ends_with(".csv") && FileIdentity::Of(agents) ? agents : path;
}

std::vector<size_t> ChooseCopies(std::span<const Copy> copies) {
  std::vector<size_t> order(copies.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return copies[index].bytes; });

  std::map<uint64_t, size_t> chosen_for;  // By run.
  std::map<size_t, size_t> places;        // By the index of a chosen copy.
  for (const size_t index : order) {
    const std::vector<uint64_t>& runs = copies[index].runs;
    bool has_more = runs.empty();
    for (const uint64_t run : runs) has_more |= chosen_for.emplace(run, index).second;
    size_t& place = places.try_emplace(has_more ? index : chosen_for[runs[0]], index).first->second;
    place = std::min(place, index);
  }
  std::erase_if(order, [&](size_t index) { return !places.contains(index); });
  std::ranges::sort(order, {}, [&](size_t index) { return places[index]; });
  return order;
}

}  // namespace gpurec::files
