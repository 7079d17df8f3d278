#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/json_writer.h"
#include "read/model/timeline.h"
#include "show/export/chrome/comm_arguments.h"

namespace gpurec::chrome {

// Writes Chrome's JSON trace format as Kineto does, which is what tools for PyTorch expect. In that
// dialect a file has one rank.
// Threads: one at a time.
class Exporter final : public model::Timeline {
 public:
  enum class Files : uint8_t { kOne, kOneForEachRank };

  // `rank` is 0 throughout if there is to be one file.
  using Write = std::function<void(uint32_t rank, std::string_view text)>;

  Exporter(Files files, Write write) : files_(files), write_(std::move(write)) {}

  void Finish(const model::Catalog& catalog);

  bool mixes_ranks() const { return mixes_ranks_; }

 private:
  struct Document {
    uint32_t number = 0;
    JsonWriter json;
    std::map<std::pair<model::Id, model::Id>, int64_t> pids;  // By process and device.
    std::set<int64_t> taken_pids;
    std::map<int64_t, const model::Device*> devices;  // By the id that events give.
    std::map<model::Id, int64_t> device_ids;
    std::map<uint32_t, int64_t> next_ids;  // By ordinal: those from it up to this are taken.
    std::vector<uint32_t> tracks;
  };

  struct Place {
    Document* document = nullptr;
    int64_t pid = 0;
    int64_t tid = 0;
    int64_t host_pid = 0;
    std::optional<int64_t> device;
  };

  void OnSlice(const model::Slice& slice) override;
  void OnPoint(uint32_t track, Time time, double value) override;
  void OnCollective(const model::Collective& row) override;
  void ReleaseKernel();
  void AddSlice(const model::Slice& slice, const CommArguments* comm = nullptr);
  void AddFrames(const Place& place, const model::Slice& call);
  void AddFrame(const Place& place, const model::Slice& call, const model::Site& site);
  void AddSteps();
  JsonWriter& BeginEvent(const Place& place, std::string_view phase, std::string_view name);
  void AddFlow(const Place& place, const model::Slice& slice);
  void AddNames(const model::Labels& labels);
  void AddProperties(Document& document);
  Place PlaceOf(uint32_t track);
  static int64_t PidOf(Document& document, const model::Process* process,
                       const model::Device* device);
  static int64_t IdOf(Document& document, const model::Device& device);
  Document& Open(uint32_t number);

  Files files_;
  Write write_;
  std::map<uint32_t, Document> documents_;
  std::vector<Place> places_;  // By track.
  std::vector<model::Slice> step_zones_;
  std::map<std::pair<model::Id, Time>, model::Slice> step_marks_;  // By process and time.
  std::map<model::Id, model::Slice> held_kernels_;           // Until their collectives have come.
  std::optional<std::pair<model::Id, CommArguments>> comm_;  // Of the kernel at hand.
  bool mixes_ranks_ = false;
};

}  // namespace gpurec::chrome
