#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "read/model/builder.h"
#include "read/replay/overruns.h"
#include "trace/format/name_texts.h"

namespace gpurec::model {

Device Describe(const event::Device& device, const Run& run, const format::NameTexts& texts);

// What all the events of one process are read against: its row, names, devices and clock.
// Ownership: borrows `builder`, `run` and `shift`, which is added to every time.
// Threads: one at a time.
class ProcessContext {
 public:
  struct DeviceState {
    Device* row = nullptr;
    Duration advance{};  // Added to its times, because one of them came before its launch.
  };

  ProcessContext(Builder& builder, const Run& run, const Duration& shift)
      : builder_(builder), process_(builder.AddProcess(run)), shift_(shift) {}
  ProcessContext(const ProcessContext&) = delete;
  ProcessContext& operator=(const ProcessContext&) = delete;
  ~ProcessContext();

  Builder& builder() const { return builder_; }
  Process& process() const { return process_; }
  Duration shift() const { return shift_; }
  Time Shifted(Time time) const { return time + shift_; }
  const format::NameTexts& texts() const { return texts_; }
  Overruns& overruns() { return overruns_; }

  // Whether a definition's number is within the format's limit. If not, that is counted.
  bool IsWithin(size_t number, size_t limit);

  // Keeps a name that has just been defined, even if it was past the reading's allowance.
  void Insist(event::NameId id);

  void Define(const event::Name& piece);
  void Define(const event::Device& device);
  void Define(const event::Site& site);
  void Define(const event::Symbol& symbol);
  void Define(const event::Path& path);
  void Define(const event::Label& label);

  const Site& FindSite(event::SiteId id) const { return FindSiteState(id).site; }

  [[gnu::always_inline]] Origin Resolve(const event::Origin& origin) const {
    const PathState place = FindPath(origin.stack);
    if (!place.is_known_as_stack) [[unlikely]] {
      NoteStack(origin.stack);
    }
    Phase pass = (origin.flags & event::Origin::kForward) != 0 ? Phase::kForward : Phase::kUnknown;
    if ((origin.flags & event::Origin::kBackward) != 0) pass = Phase::kBackward;
    return {.stack = place.row,
            .zones = FindPath(origin.zones).row,
            .module = place.module,
            .zone = ScopedId(process_, static_cast<uint64_t>(origin.zone)),
            .inherited = (origin.flags & event::Origin::kInherited) != 0,
            .captured = (origin.flags & event::Origin::kCaptured) != 0,
            .pass = pass};
  }

  const Name* FindName(event::NameId id) {
    const auto index = static_cast<size_t>(id);
    if (index < names_.size() && names_[index] != nullptr) return names_[index];
    return id != event::NameId::kNone ? InternName(id) : nullptr;
  }

  DeviceState& FindDevice(event::DeviceId id) {
    const auto index = static_cast<size_t>(id);
    return devices_[index < devices_.size() ? index : 0];
  }

  // The id for the next row of a launch's work.
  Id TakeOpId(event::LaunchId launch) {
    if (!promised_ops_.empty()) [[unlikely]] {
      if (const auto promised = promised_ops_.extract(launch)) return promised.mapped();
    }
    return builder_.NextOpId();
  }

  // The one that it will give, for a row that comes first and refers to that work.
  Id PromiseOpId(event::LaunchId launch) { return promised_ops_[launch] = TakeOpId(launch); }

  // A process defines only those that it uses, though the SDK and a backend may each do so.
  bool has_one_device() const { return distinct_devices_ == 1; }

 private:
  struct SiteState {
    Site site;
    std::vector<Site> symbols;     // What an address stands for, the outermost first.
    const Name* binary = nullptr;  // Of a native frame.
    const Module* module = nullptr;
  };

  // A module is no frame, so the stacks of a model's layers are one row.
  struct PathState {
    const Path* row = nullptr;
    const Module* module = nullptr;
    mutable bool is_known_as_stack = false;  // To the catalog, which is slow to tell each time.
  };

  void NoteStack(event::PathId id) const;
  bool Affords(size_t bytes);
  void PassOver(const event::Name& piece);
  void GroupByOperation(Site& site);
  void Extend(PathState& path, const Site& site);
  const Name* InternName(event::NameId id);
  const SiteState& FindSiteState(event::SiteId id) const;

  PathState FindPath(event::PathId id) const {
    const auto index = static_cast<size_t>(id);
    return index < paths_.size() ? paths_[index] : PathState();
  }

  Builder& builder_;
  Process& process_;
  const Duration& shift_;
  format::NameTexts texts_;
  std::vector<const Name*> names_;       // By id.
  std::vector<DeviceState> devices_{1};  // By id. The first stands for every unknown one.
  size_t distinct_devices_ = 0;
  std::unordered_map<event::SiteId, SiteState> sites_;
  std::vector<PathState> paths_;  // By id.
  std::map<std::pair<uint32_t, event::StreamId>, Label*> labels_;
  Overruns overruns_;
  std::map<event::LaunchId, Id> promised_ops_;
  size_t charged_bytes_ = 0;                                        // To the allowance.
  std::vector<std::pair<event::NameId, std::string>> passed_over_;  // The latest few.
};

}  // namespace gpurec::model
