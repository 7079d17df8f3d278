#include "show/text/ranks/rendezvous.h"

#include <fmt/format.h>

#include "analysis/ranks/ranks.h"
#include "base/quantity.h"
#include "read/model/enum_names.h"
#include "show/text/origin.h"

namespace gpurec::report {
namespace {

constexpr size_t kKernelNameWidth = 60;
constexpr size_t kFactionsInVerdict = 4;

std::string CallAndPlace(const analysis::Arrival& arrival) {
  return analysis::Describe(arrival.call) + OriginText({.stack = arrival.stack});
}

std::vector<std::string> MismatchLines(const analysis::Standstill& mismatch) {
  std::vector lines{"the ranks disagree on " + NameOfCall(mismatch.first()) + ":"};
  const auto factions = Factions(mismatch);
  for (const auto& faction : factions | std::views::take(kFactionsInVerdict)) {
    lines.push_back(fmt::format("  {} called {}", analysis::NameRanks(faction),
                                CallAndPlace(*faction.front())));
  }
  if (factions.size() > kFactionsInVerdict) {
    lines.push_back(fmt::format("  and {}; see: gpurec postmortem --json",
                                Counted(factions.size() - kFactionsInVerdict, "other call")));
  }
  return lines;
}

// For when no rank is known not to have reached it.
std::string WhyNobody(const analysis::Rendezvous& rendezvous) {
  if (rendezvous.calls.empty()) {
    return rendezvous.unrecorded.empty()
               ? ", and no rank is missing; look at the network, or for calls that do not match"
               : "";
  }
  const analysis::Standstill& wait = rendezvous.calls.front();
  if (wait.unrecorded > 0) {
    return fmt::format("; the calls of {} are in no trace, so it is not known who is late",
                       Counted(wait.unrecorded, "member"));
  }
  if (wait.first().op == 0) return ", before its launch; it may be connecting to another rank";
  return ", and every member has made the same call; if it does not end, look at the network";
}

}  // namespace

std::string CallText(const analysis::Arrival& arrival) {
  return CallAndPlace(arrival) + ", " + NameOfCall(arrival);
}

std::vector<std::string> RendezvousLines(const analysis::Postmortem& postmortem,
                                         const analysis::Rendezvous& rendezvous) {
  const analysis::Standstill* call = rendezvous.calls.empty() ? nullptr : &rendezvous.calls.front();
  if (call != nullptr && call->mismatch) return MismatchLines(*call);
  std::vector<uint32_t> absent;
  absent.reserve(rendezvous.absent.size());
  for (size_t at = 0; const size_t index : rendezvous.absent) {
    absent.push_back(analysis::RankOf(*postmortem.processes[index].process,
                                      call != nullptr ? call->absent[at++].seat : model::Seat()));
  }
  std::string line =
      fmt::format("{} {} in {}", analysis::NameRanks(rendezvous.waiting),
                  rendezvous.waiting.size() == 1 ? "waits" : "wait",
                  call != nullptr ? CallText(call->first())
                                  : model::ShortName(rendezvous.collective, kKernelNameWidth));
  line += absent.empty() ? WhyNobody(rendezvous)
                         : ", which " + analysis::NameRanks(absent) + " did not reach";
  return {line};
}

}  // namespace gpurec::report
