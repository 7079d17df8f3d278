#pragma once

#include <string>

#include "analysis/summary/narrow.h"
#include "read/model/builder.h"
#include "support/harness.h"

namespace gpurec::testing {

// The rows of a made-up run, summed up as they are added. Each rank has one device of 100
// multiprocessors. What is added goes to the rank, stream and origin last chosen.
class Scene {
 public:
  explicit Scene(analysis::SummaryOptions options = {}, analysis::Selection selection = {});

  Scene& OnRank(uint32_t rank, const std::string& host = "", uint32_t world_size = 0);
  Scene& OnStream(uint32_t stream);

  // The outermost first. Frames are "file:line:function", and operators have "::" in their names.
  Scene& From(const std::vector<std::string>& frames, const std::vector<std::string>& zones = {});

  // The row may be changed until anything else is added.
  model::GpuOp& Kernel(const std::string& name, Duration launched, Duration start, Duration end);
  model::GpuOp& Copy(model::Memory source, Duration launched, Duration start, Duration end);

  // A kernel, with the call that launched it.
  model::GpuOp& Launch(const std::string& call, Duration called, Duration returned,
                       const std::string& kernel, Duration start, Duration end);

  // A call that `kernel` carries out, which must have been marked as having one.
  model::Collective& Collective(const model::GpuOp& kernel, model::Seat seat, model::CommCall call,
                                uint64_t sequence);

  model::Call& Call(const std::string& name, Duration start, Duration end);
  void Zone(const std::string& name, Duration start, Duration end);
  void Step(Duration at);

  // For rows of the other tables.
  model::Builder& builder() { return builder_; }
  const model::Process* process() const { return process_; }
  const model::Device* device() const { return device_; }
  const model::Origin& origin() const { return origin_; }
  const model::Name* Name(const std::string& text) { return catalog_.names.Intern(text); }

  // Nothing more may be added afterwards.
  const analysis::Summary& summary();
  const model::Catalog& catalog() const { return catalog_; }

 private:
  model::Site ZoneSite(const std::string& name);

  model::Catalog catalog_;
  analysis::Summarizer summarizer_;
  analysis::Narrower narrower_;
  model::Builder builder_{catalog_, narrower_};
  std::optional<analysis::Summary> summary_;
  const model::Process* process_ = nullptr;
  const model::Device* device_ = nullptr;
  event::StreamId stream_{1};
  model::Origin origin_;
};

// Kernels of 10 µs, named by the letters, that follow each other at once. Returns their end.
Duration Spell(Scene& scene, std::string_view letters, Duration at);

}  // namespace gpurec::testing
