#include "analysis/scene.h"

#include "base/text.h"

namespace gpurec::testing {

using event::SiteKind;

Scene::Scene(analysis::SummaryOptions options, analysis::Selection selection)
    : summarizer_(std::move(options)), narrower_(std::move(selection), summarizer_) {
  narrower_.Open(catalog_);
  OnRank(0);
}

Scene& Scene::OnRank(uint32_t rank, const std::string& host, uint32_t world_size) {
  if (process_ == nullptr || process_->rank != rank) {
    model::Run& run = builder_.AddRun("scene");
    catalog_.SetStart(run, At({}));
    run.closed = true;
    process_ = &builder_.AddProcess(run);
    device_ = &builder_.AddDevice({.ordinal = rank, .multiprocessors = 100});
  }
  catalog_.runs.back().host = host;
  catalog_.processes.back().rank = rank;
  catalog_.processes.back().world_size = world_size;
  return *this;
}

Scene& Scene::OnStream(uint32_t stream) {
  stream_ = event::StreamId{stream};
  return *this;
}

Scene& Scene::From(const std::vector<std::string>& frames, const std::vector<std::string>& zones) {
  origin_ = {};
  for (const std::string& frame : frames) {
    const std::vector<std::string> parts = Split(frame, ':');
    origin_.stack = catalog_.paths.Intern(
        origin_.stack,
        {.function = Name(parts.at(2)),
         .file = Name(parts[0]),
         .line = static_cast<uint32_t>(std::stoul(parts[1])),
         .kind = model::IsLibraryFile(parts[0]) ? SiteKind::kLibraryFrame : SiteKind::kFrame});
  }
  for (const std::string& zone : zones) {
    origin_.zones = catalog_.paths.Intern(origin_.zones, ZoneSite(zone));
  }
  return *this;
}

model::GpuOp& Scene::Kernel(const std::string& name, Duration launched, Duration start,
                            Duration end) {
  return builder_.Add(model::GpuOp{.name = Name(name),
                                   .process = process_,
                                   .device = device_,
                                   .start = At(start),
                                   .end = At(end),
                                   .launched = At(launched),
                                   .call = builder_.NextCallId(),
                                   .stream = stream_,
                                   .kind = model::OpKind::kKernel,
                                   .state = model::OpState::kDone,
                                   .origin = origin_});
}

model::GpuOp& Scene::Copy(model::Memory source, Duration launched, Duration start, Duration end) {
  model::GpuOp& op = Kernel("copy", launched, start, end);
  op.kind = model::OpKind::kCopy;
  op.source = source;
  return op;
}

model::GpuOp& Scene::Launch(const std::string& call, Duration called, Duration returned,
                            const std::string& kernel, Duration start, Duration end) {
  const model::Id id = Call(call, called, returned).id;
  model::GpuOp& op = Kernel(kernel, called, start, end);
  op.call = id;
  return op;
}

model::Collective& Scene::Collective(const model::GpuOp& kernel, model::Seat seat,
                                     model::CommCall call, uint64_t sequence) {
  return builder_.Add(model::Collective{.process = process_,
                                        .seat = seat,
                                        .call = call,
                                        .sequence = sequence,
                                        .called = kernel.launched,
                                        .origin = origin_,
                                        .op = kernel.call,
                                        .kernel = kernel.name,
                                        .device = device_,
                                        .stream = stream_,
                                        .launched = kernel.launched,
                                        .state = kernel.state,
                                        .start = kernel.start,
                                        .end = kernel.end});
}

model::Call& Scene::Call(const std::string& name, Duration start, Duration end) {
  return builder_.Add(model::Call{.id = builder_.NextCallId(),
                                  .name = Name(name),
                                  .process = process_,
                                  .start = At(start),
                                  .end = At(end),
                                  .origin = origin_});
}

void Scene::Zone(const std::string& name, Duration start, Duration end) {
  builder_.Add(
      model::Zone{.site = ZoneSite(name), .process = process_, .start = At(start), .end = At(end)});
}

void Scene::Step(Duration at) {
  builder_.Add(model::Mark{.site = {.name = Name("step")},
                           .process = process_,
                           .time = At(at),
                           .kind = event::MarkKind::kStep});
}

const analysis::Summary& Scene::summary() {
  if (summary_) return *summary_;
  builder_.Flush();
  return summary_.emplace(summarizer_.Finish(catalog_));
}

model::Site Scene::ZoneSite(const std::string& name) {
  const bool is_operator = name.find("::") != std::string::npos;
  return {.name = Name(name), .kind = is_operator ? SiteKind::kOperator : SiteKind::kZone};
}

Duration Spell(Scene& scene, std::string_view letters, Duration at) {
  for (const char letter : letters) {
    scene.Kernel({letter}, at, at, at + std::chrono::microseconds(10));
    at += std::chrono::microseconds(10);
  }
  return at;
}

}  // namespace gpurec::testing
