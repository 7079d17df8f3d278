#include "analysis/ranks/standstill.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/order.h"
#include "analysis/ranks/ranks.h"
#include "base/quantity.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

using Pending = Arrival::Pending;

// What the members of one group count together: all its collectives, or the messages from one
// member to another.
using Route = std::tuple<uint64_t, event::Maybe, event::Maybe>;

Route RouteOf(const Arrival& arrival) {
  const auto& [group, size, member] = arrival.seat;
  if (!event::IsMessage(arrival.call.function)) return {group, {}, {}};
  return arrival.call.function == model::CommFunction::kSend
             ? Route(group, member, arrival.call.peer)
             : Route(group, arrival.call.peer, member);
}

class RollCall {
 public:
  explicit RollCall(const Roll& roll) {
    for (const model::Membership& row : roll.memberships)
      members_[row.seat.group][row.seat.member] = &row;
    for (const Arrival& arrival : roll.arrivals) {
      calls_[RouteOf(arrival)][arrival.sequence][arrival.seat.member] = &arrival;
    }
  }

  std::vector<Standstill> Find() {
    std::vector<Standstill> found;
    for (const auto& [route, calls] : calls_) {
      std::optional<Standstill> one = FindMismatch(calls);
      if (!one) one = FindWait(calls);
      if (one) found.push_back(std::move(*one));
    }
    return found;
  }

 private:
  using Callers = std::map<event::Maybe, const Arrival*>;  // By member.
  using Calls = std::map<uint64_t, Callers>;               // By sequence.

  static std::optional<Standstill> FindMismatch(const Calls& calls) {
    for (const auto& [sequence, callers] : calls) {
      const model::CommCall& first = callers.begin()->second->call;
      if (std::all_of(std::next(callers.begin()), callers.end(),
                      [&](const auto& other) { return Agree(first, other.second->call); })) {
        continue;
      }
      Standstill mismatch{.mismatch = true};
      for (const auto& [member, arrival] : callers) mismatch.entered.push_back(arrival);
      return mismatch;
    }
    return std::nullopt;
  }

  // A call that only may be pending is stuck if a member has yet to make it.
  std::optional<Standstill> FindWait(const Calls& calls) {
    for (const auto& [sequence, callers] : calls) {
      Standstill wait;
      bool is_sure = false;
      for (const auto& [member, arrival] : callers) {
        if (arrival->pending != Pending::kNo) wait.entered.push_back(arrival);
        is_sure |= arrival->pending == Pending::kYes;
      }
      if (wait.entered.empty()) continue;
      FindAbsent(wait);
      if (is_sure || !wait.absent.empty()) return wait;
    }
    return std::nullopt;
  }

  void FindAbsent(Standstill& wait) {
    const Arrival& first = wait.first();
    const auto& members = members_[first.seat.group];
    const auto check = [&](const model::Membership& other, event::Lane lane) {
      const auto reached = other.reached.find(lane);
      if (reached == other.reached.end() || reached->second < first.sequence)
        wait.absent.push_back({other.process, other.seat});
    };
    if (!event::IsMessage(first.call.function)) {
      for (const auto& [member, other] : members) check(*other, {});
      wait.unrecorded = first.seat.size -
                        std::min<uint32_t>(first.seat.size, static_cast<uint32_t>(members.size()));
    } else if (const auto peer = members.find(first.call.peer); peer != members.end()) {
      check(*peer->second, {event::CounterpartOf(first.call.function), first.seat.member});
    } else if (first.call.peer != event::Maybe::kUnknown) {
      wait.unrecorded = 1;
    }
  }

  std::map<uint64_t, std::map<event::Maybe, const model::Membership*>> members_;  // By group.
  std::map<Route, Calls> calls_;
};

// A rank is held by the earliest of its calls that wait for someone.
void FindWhatHoldsTheAbsent(std::vector<Standstill>& standstills) {
  std::map<const model::Process*, const Arrival*> held;
  for (const Standstill& each : standstills) {
    for (const Arrival* arrival : each.entered) {
      if (arrival->pending == Pending::kNo) continue;
      const Arrival*& earliest = held.try_emplace(arrival->process, arrival).first->second;
      if (arrival->called < earliest->called) earliest = arrival;
    }
  }
  for (Standstill& each : standstills) {
    for (Standstill::Absentee& absentee : each.absent) {
      const auto found = held.find(absentee.process);
      // One process may have several members.
      if (found != held.end() && std::ranges::count(each.entered, found->second) == 0)
        absentee.waits_in = found->second;
    }
  }
}

}  // namespace

std::vector<Standstill> FindStandstills(const Roll& roll) {
  std::vector<Standstill> standstills = RollCall(roll).Find();
  FindWhatHoldsTheAbsent(standstills);
  SortLargestFirst(standstills, [](const Standstill& each) {
    const bool is_root =
        std::ranges::count(each.absent, nullptr, &Standstill::Absentee::waits_in) > 0;
    return std::tuple(each.mismatch, is_root, each.unrecorded > 0, !each.absent.empty(),
                      -ToNs(each.first().called));
  });
  return standstills;
}

uint32_t RankOf(const model::Process& process, const model::Seat& seat) {
  return process.rank.value_or(event::ValueOf(seat.member).value_or(0));
}

std::string Describe(const model::CommCall& call) {
  std::string text(model::ToString(call.function));
  if (text.empty()) text = "a collective";
  if (call.bytes) text += " of " + Counted(*call.bytes, "byte");
  if (const std::string_view type = model::ToString(call.datatype); !type.empty())
    text += fmt::format(" of {}", type);
  if (const std::optional<uint32_t> peer = event::ValueOf(call.peer)) {
    const char* word = call.function == model::CommFunction::kSend ? "to" : "from";
    text += event::IsMessage(call.function) ? fmt::format(" {} member {}", word, *peer)
                                            : fmt::format(" with root {}", *peer);
  }
  return text;
}

std::string NameOfCall(const Arrival& arrival) {
  const char* kind = event::IsMessage(arrival.call.function) ? "message" : "collective";
  if (arrival.sequence == 0) return fmt::format("a {} of group {:x}", kind, arrival.seat.group);
  return fmt::format("{} {} of group {:x}", kind, arrival.sequence, arrival.seat.group);
}

std::vector<std::vector<const Arrival*>> Factions(const Standstill& mismatch) {
  std::vector<std::vector<const Arrival*>> factions;
  for (const Arrival* arrival : mismatch.entered) {
    const auto alike = std::ranges::find_if(
        factions, [&](const auto& faction) { return faction.front()->call == arrival->call; });
    (alike != factions.end() ? *alike : factions.emplace_back()).push_back(arrival);
  }
  SortLargestFirst(factions, [](const auto& faction) { return faction.size(); });
  return factions;
}

std::string NameRanks(std::span<const Arrival* const> arrivals) {
  std::vector<uint32_t> ranks;
  for (const Arrival* each : arrivals) ranks.push_back(RankOf(*each->process, each->seat));
  return NameRanks(std::move(ranks));
}

std::string NameRanks(std::span<const Standstill::Absentee> absent) {
  std::vector<uint32_t> ranks;
  for (const Standstill::Absentee& each : absent) ranks.push_back(RankOf(*each.process, each.seat));
  return NameRanks(std::move(ranks));
}

}  // namespace gpurec::analysis
