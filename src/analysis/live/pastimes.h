#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/live/triggers.h"

namespace gpurec::analysis {

// What the host did during some incident: it was sampled at one place, or was in one call.
struct Pastime {
  Duration time{};
  std::optional<model::HostSample> sample;
  std::optional<model::Call> call;
};

// Finds what the host did during each incident, from the rows of a save.
// Ownership: borrows `incidents`. Its answers point into the catalog of the rows.
class Pastimes final : public model::Consumer {
 public:
  explicit Pastimes(std::span<const Incident> incidents)
      : incidents_(incidents), pastimes_(incidents.size()) {}

  void OnRows(model::Batch batch) override;

  // The longest, if it took a third of the incident or more.
  std::optional<Pastime> PastimeIn(size_t incident) const;

 private:
  using Key = std::tuple<const model::Path*, const model::Name*, event::HostState>;

  void Add(const model::Process& process, uint32_t thread, Time start, Time end, const Key& key,
           const Pastime& pastime);

  std::span<const Incident> incidents_;
  std::vector<std::map<Key, Pastime>> pastimes_;
};

}  // namespace gpurec::analysis
