#include <sys/resource.h>

#include <atomic>

#include "record/recorder/process_recorder.h"
#include "record/sources/usage/entry.h"

namespace gpurec::usage {
namespace {

using recorder::ProcessRecorder;

class Usage final : public sources::Source {
 public:
  const char* Start() override {
    Record("start");
    return nullptr;
  }

  void Pause(bool paused) override { Record(paused ? "pause" : "resume"); }
  void Flush(Duration /*patience*/) override { Record("flush"); }
  void Stop(End /*end*/) override { Record("stop"); }

  void OnFork(Fork stage) noexcept override {
    if (stage == Fork::kInChild) count_ = 0;
  }

 private:
  void Record(std::string_view moment) {
    ProcessRecorder& recorder = ProcessRecorder::Get();
    recorder::ThreadRecorder* thread = ProcessRecorder::Thread();
    rusage used{};
    if (thread == nullptr || getrusage(RUSAGE_SELF, &used) != 0) return;
    const event::ProcessUsage sample{.time = recorder.clock().Now(),
                                     .peak_bytes = static_cast<uint64_t>(used.ru_maxrss) * kKiB,
                                     .moment = recorder.Intern(moment),
                                     .number = ++count_};
    thread->Append(&recorder::ThreadWriters::results, sample, event::LossKind::kUsageRingFull);
  }

  std::atomic<uint32_t> count_ = 0;
};

}  // namespace

sources::Source& InProgram() { return sources::Lasting<Usage>(); }

}  // namespace gpurec::usage
