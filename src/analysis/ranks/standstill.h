#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/ranks/roll.h"

// The collectives and messages that ranks are stuck in, or have called differently.
namespace gpurec::analysis {

struct Standstill {
  struct Absentee {
    const model::Process* process = nullptr;
    model::Seat seat;
    const Arrival* waits_in = nullptr;  // Another call, which keeps it from this one.
  };

  bool mismatch = false;
  std::vector<const Arrival*> entered;  // At least one, by member.
  std::vector<Absentee> absent;
  uint32_t unrecorded = 0;  // How many of those that it needs are in no trace.

  const Arrival& first() const { return *entered.front(); }
};

// Mismatches come first, then those that wait for a rank that waits in no other, and of each the
// oldest first. Ownership: the result points into `roll`.
std::vector<Standstill> FindStandstills(const Roll& roll);

// That of its process in the job, or else its own in the group.
uint32_t RankOf(const model::Process& process, const model::Seat& seat);

// "AllReduce of 4,000 bytes of float32"
std::string Describe(const model::CommCall& call);

// "collective 12 of group 5f3a9c0e11d2b7a4"
std::string NameOfCall(const Arrival& arrival);

// The members that called alike, the most first.
std::vector<std::vector<const Arrival*>> Factions(const Standstill& mismatch);

// "ranks 0, 2"
std::string NameRanks(std::span<const Arrival* const> arrivals);
std::string NameRanks(std::span<const Standstill::Absentee> absent);

}  // namespace gpurec::analysis
