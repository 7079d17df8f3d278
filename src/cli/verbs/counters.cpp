#include "show/json/counters.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "analysis/summary/health.h"
#include "base/process.h"
#include "cli/input_flags.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "record/launch/installation.h"
#include "show/text/counters.h"

namespace gpurec::cli {
namespace {

using analysis::Profile;

constexpr std::array<std::string_view, 5> kFormats{"text", "source", "proftext", "lcov", "covmap"};

// Clang's driver drops its own profile flags for NVPTX, and passes those of -Wp on unread.
std::string CompilerFlags(const std::string& profile) {
  if (!profile.empty()) {
    const std::string path = std::filesystem::absolute(profile);
    if (path.find(',') != std::string::npos) {
      throw Error("clang cannot take the comma in " + path + "; move the profile");
    }
    return "-Xarch_device " +
           ShellWord("-Wp,-fprofile-instrument-use=clang,-fprofile-instrument-use-path=" + path);
  }
  const std::optional<std::string> plugin = launch::InstalledLibrary("llvm");
  if (!plugin) {
    throw Error("this gpurec was built without its LLVM plugin; install llvm-22-dev, and run make");
  }
  return "-Xarch_device -Wp,-fprofile-instrument=clang,-fcoverage-mapping -fpass-plugin=" +
         ShellWord(*plugin);
}

std::string Architectures(const std::vector<Profile>& profiles) {
  std::string list;
  for (const Profile& profile : profiles) list += (list.empty() ? "" : ", ") + profile.architecture;
  return list;
}

bool IsASample(const Profile& profile) { return profile.sampling == analysis::Sampling::kCertain; }

class Counters final : public Verb {
 public:
  void Declare(Flags flags) override {
    flags.Operands("TRACE", input_.paths(), "A trace, or a folder of them", false);
    flags.Choice("--format", {kFormats.begin(), kFormats.end()}, format_,
                 "A report (the default), annotated source, or a file for LLVM's tools or genhtml");
    flags.Json(json_);
    flags.Top(top_);
    flags.Option("--arch", "NAME", architecture_, "Only this architecture, such as sm_90");
    flags.Option("--file", "TEXT", style_.file, "Only the source files whose paths contain this");
    flags.Option("--source-map", "OLD=NEW", source_map_,
                 "Look under NEW for the source files that were built under OLD");
    flags.Switch("--cflags", cflags_, "Print the flags that make clang 22 count CUDA device code");
    flags.Option("--profile", "FILE", profile_,
                 "With --cflags: print the flags that optimise with this .profdata file");
    DeclareRanksAndDevices(flags, input_.narrowing());
  }

  int Run() override {
    CheckFlags();
    if (cflags_) {
      Print(CompilerFlags(profile_) + "\n");
      return 0;
    }
    analysis::SamplingCheck sampling;
    model::Catalog catalog = input_.Read(sampling);
    Narrow(catalog);
    auto [profiles, notes] = analysis::MergeCounters(catalog, sampling);
    for (std::string& note : analysis::GatherNotes(catalog)) {
      if (note != model::kInstrumentedNote) notes.push_back(std::move(note));
    }
    if (std::ranges::any_of(catalog.processes, std::not_fn(&model::Process::complete))) {
      notes.emplace_back(
          "a process did not exit in good order, so its counts end at its last drain from the GPU; "
          "to lose fewer, call "
          "gpurec_counters_drain now and then");
    }
    if (!json_ || std::ranges::all_of(profiles, IsASample)) std::ranges::for_each(notes, Say);
    Select(profiles);
    RefuseSamples(profiles);
    Print(json_ ? report::CountersJson(profiles, notes, style_) : Render(profiles));
    return 0;
  }

 private:
  void CheckFlags() {
    if (cflags_ != input_.paths().empty()) throw UsageError("give either a trace or --cflags");
    if (!cflags_ && !profile_.empty()) throw UsageError("--profile needs --cflags");
    if (std::ranges::count(kFormats, format_) == 0) {
      throw UsageError("--format is text, source, proftext, lcov or covmap");
    }
    if (json_ && format_ != "text") throw UsageError("give either --json or --format");
    if (format_ == "covmap" && StdoutIsTerminal()) {
      throw UsageError("covmap is an object file; send it to one with > device.o");
    }
    if (!source_map_.empty()) {
      const size_t equals = source_map_.find('=');
      if (equals == 0 || equals == std::string::npos) throw UsageError("--source-map is OLD=NEW");
      style_.from = source_map_.substr(0, equals);
      style_.to = source_map_.substr(equals + 1);
    }
    style_.rows = top_ > 0 ? top_ : SIZE_MAX;
    style_.width = TerminalWidth();
  }

  // Counts are sums over the whole run, so only their owners can be chosen, and not a time.
  void Narrow(model::Catalog& catalog) const {
    const analysis::Selection selection = input_.Selection();
    const auto is_left_out = [&](const auto& row) {
      return !selection.Has(row.process) || !selection.Has(row.device);
    };
    const size_t left_out = std::erase_if(catalog.counter_sets, is_left_out) +
                            std::erase_if(catalog.instructions, is_left_out) +
                            std::erase_if(catalog.stalls, is_left_out);
    if (left_out > 0 && catalog.counter_sets.empty() && catalog.instructions.empty() &&
        catalog.stalls.empty()) {
      throw Error(
          "the trace has counters only for other ranks or devices; leave out --rank and --device");
    }
  }

  void Select(std::vector<Profile>& profiles) const {
    if (profiles.empty()) {
      throw Error(
          "there are no device counters in the trace; record it with gpurec run --counters sass or "
          "--counters stalls, or build with the flags that gpurec counters --cflags prints and "
          "record with --counters");
    }
    const std::string all = Architectures(profiles);
    if (architecture_.empty()) return;
    std::erase_if(profiles, [&](const Profile& one) { return one.architecture != architecture_; });
    if (profiles.empty())
      throw Error("the trace has no counts for " + architecture_ + ", only " + all);
  }

  // They cannot be scaled up: a launch of one block is counted whole, and a line that ran only in
  // other blocks not at all. They are what LLVM expects for a guided build, though.
  void RefuseSamples(std::vector<Profile>& profiles) const {
    if (format_ == "proftext" || format_ == "covmap") return;
    std::erase_if(profiles, IsASample);
    if (!profiles.empty()) return;
    throw Error(
        "counts of only some blocks cannot say how often a line ran; rebuild with -mllvm "
        "-offload-pgo-sampling=0, or take them as they are for a guided build, with --format "
        "proftext");
  }

  std::string Render(const std::vector<Profile>& profiles) const {
    if (format_ == "text" || format_ == "source") {
      std::string text;
      for (const Profile& profile : profiles) {
        if (!text.empty()) text += "\n";
        text +=
            (format_ == "text" ? report::CountersText : report::AnnotatedSource)(profile, style_);
      }
      return text;
    }
    if (profiles.size() > 1) {
      throw Error(format_ + " holds one architecture, counted in one way, and these are for " +
                  Architectures(profiles) + "; choose with --arch, or read the traces apart");
    }
    if (format_ == "lcov") return report::Lcov(profiles.front(), style_);
    return (format_ == "proftext" ? report::Proftext : report::MappingObject)(profiles.front());
  }

  report::Input input_;
  report::CountersStyle style_;
  std::string format_ = "text";
  std::string architecture_;
  std::string source_map_;
  std::string profile_;
  size_t top_ = 10;
  bool json_ = false;
  bool cflags_ = false;
};

const Listing counters_listing("counters",
                               "How often each line of device code ran, or where it waits",
                               Instance<Counters>);

}  // namespace
}  // namespace gpurec::cli
