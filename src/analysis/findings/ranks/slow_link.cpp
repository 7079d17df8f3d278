#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/advice.h"
#include "analysis/findings/checks.h"
#include "base/quantity.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

constexpr Advice kCheckLinks{
    .general = "check the links between those ranks, and the network cards' error counters",
    .cuda =
        "check the links between those ranks: nvidia-smi topo -m and nvlink -e, the network "
        "cards' error counters, and the transport that NCCL_DEBUG=INFO shows",
    .rocm =
        "check the links between those ranks: amd-smi topology and amd-smi xgmi, the network "
        "cards' error counters, and the transport that RCCL's debug log shows"};

// Empty unless just one rank is in all of them.
std::string CommonTo(const Ranks& ranks) {
  std::vector<size_t> common = ranks.slow_links.front().ranks;
  for (const SlowLink& link : ranks.slow_links)
    std::erase_if(common, [&](size_t rank) { return std::ranges::count(link.ranks, rank) == 0; });
  if (common.size() != 1) return "";
  return ", and " + NameAmong(ranks, *ranks.shares[common.front()].device) + " is in each";
}

}  // namespace

Finding SlowLinks(const DeviceSummary& device, const Ranks& ranks) {
  if (ranks.slow_links.empty()) return {};
  const SlowLink& link = ranks.slow_links.front();
  if (ranks.shares[link.ranks.front()].device != &device) return {};
  std::vector<const DeviceSummary*> members;
  members.reserve(link.ranks.size());
  for (const size_t rank : link.ranks) members.push_back(ranks.shares[rank].device);
  std::string text = fmt::format(
      "among {}, {} of {} takes {} once all have arrived, while similar groups take {}",
      NamesAmong(ranks, members), model::ToString(link.function), FormatBytes(link.bytes),
      FormatDuration(link.transfer), FormatDuration(link.usual));
  if (ranks.slow_links.size() > 1) {
    text += fmt::format("; {} are slow in this way{}", Counted(ranks.slow_links.size(), "group"),
                        CommonTo(ranks));
  }
  return {.id = "slow_link",
          .cost = link.cost,
          .text = text,
          .remedy = std::string(kCheckLinks.For(device)),
          .start = link.start,
          .end = link.end,
          .least_share = kLeastShareAmongRanks};
}

}  // namespace gpurec::analysis
