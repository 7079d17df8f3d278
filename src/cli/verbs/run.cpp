#include "cli/courier.h"
#include "cli/receipt.h"
#include "cli/run_flags.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "cli/watch/process.h"
#include "record/collector/orphans.h"
#include "record/collector/sink.h"
#include "record/launch/child.h"
#include "record/launch/output.h"
#include "record/launch/recording.h"

namespace gpurec::cli {
namespace {

using launch::Recording;

constexpr auto kTick = std::chrono::milliseconds(100);

class Record final : public Verb {
 public:
  void Declare(Flags flags) override {
    flags.Option("-o,--output", "FILE", output_,
                 "The trace to write; %h, %r and %p stand for the host, rank and pid");
    flags.Switch("--force", force_, "Replace the file if it exists");
    flags_.Declare(flags);
    watch_flags_.Declare(flags);
  }

  std::vector<std::string>* command() override { return &options_.command; }

  int Run() override {
    if (options_.command.empty()) throw UsageError("name a program: gpurec run -- python train.py");
    flags_.Apply(options_);
    const std::optional<Duration> hang_after = flags_.HangAfter();
    const std::string path = launch::ExpandPattern(
        "-o", output_.empty() ? launch::DefaultOutputPattern(options_.command) : output_);
    const std::optional<WatchOptions> watch =
        watch_flags_.Apply(path, hang_after, options_.settings);
    try {
      launch::CheckStartable(options_.command.front());  // Before --force replaces anything.
      launch::SignalRelay relay;
      const Courier courier;
      Recording recording = Prepare(path, relay);
      recording.Start();
      return Supervise(recording, hang_after, watch);
    } catch (const launch::CannotStart& error) {
      Say(error.what());
      return error.exit_code();
    }
  }

 private:
  Recording Prepare(const std::string& path, launch::SignalRelay& relay) {
    collector::RecoverOrphans(
        options_.ring_parent.empty() ? ring::DefaultParent() : options_.ring_parent, Say);
    File trace;
    try {
      trace = collector::CreateTrace(path, force_);
    } catch (const SystemError& error) {
      RunUnrecorded(std::string(error.what()) + "; choose another place with -o", relay);
    } catch (const Error& error) {
      throw Error(std::string(error.what()) + "; choose another name with -o" +
                  (force_ ? "" : ", or pass --force to replace it"));
    }
    try {
      return {options_, std::move(trace), relay};
    } catch (const Error& error) {
      RunUnrecorded(error.what(), relay);
    }
  }

  // A job may have waited hours for its turn. It runs, even if we cannot record it.
  [[noreturn]] void RunUnrecorded(const std::string& why, launch::SignalRelay& relay) const {
    Say("the program runs unrecorded: " + why);
    Courier::Flush();
    relay.Dismiss();
    launch::Become(options_.command);
  }

  static int Supervise(Recording& recording, std::optional<Duration> hang_after,
                       const std::optional<WatchOptions>& watch) {
    std::optional<WatcherProcess> watcher;
    if (watch) watcher.emplace(*watch, recording);
    Receipt receipt(recording, hang_after);
    std::optional<int> code = recording.Supervise(kTick);
    while (!code) {
      if (watcher) watcher->Relay();
      code = recording.Supervise(receipt.Update() ? kTick : Duration::zero());
    }
    recording.Conclude();
    if (watcher) recording.stragglers() == 0 ? watcher->Conclude() : watcher->Relay();
    receipt.Conclude();
    return *code;
  }

  launch::RecordingOptions options_;
  std::string output_;
  RunFlags flags_;
  WatchFlags watch_flags_;
  bool force_ = false;
};

const Listing run_listing("run",
                          "Record a program and every process it starts: run [FLAGS] -- COMMAND...",
                          Instance<Record>);

}  // namespace
}  // namespace gpurec::cli
