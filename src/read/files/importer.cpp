#include "read/files/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/process.h"
#include "read/files/capture/formats.h"
#include "read/files/capture/transcribe.h"
#include "read/files/parse/content.h"
#include "read/files/parse/refusal.h"
#include "read/files/parse/tar.h"

namespace gpurec::imports {
namespace {

constexpr double kParsingShare = 0.7;

// A smaller file is unpacked sooner than a thread is started.
constexpr uint64_t kWorthAThread = 128 * kKiB;

bool IsJson(std::string_view head) {
  const size_t start = head.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && (head[start] == '{' || head[start] == '[');
}

// An XSpace of XLA's starts with a plane, and that with its name.
bool IsXplane(std::string_view name, std::string_view head) {
  constexpr size_t kNameWithin = 32;
  const std::string_view start = head.substr(0, kNameWithin);
  const auto has = [&](std::string_view text) {
    return start.find(text) != std::string_view::npos;
  };
  return name.ends_with(".xplane.pb") || name.ends_with(".xplane.pb.gz") ||
         (start.starts_with('\n') && has("\x12") && (has("/host:") || has("/device:")));
}

// For files that are known, but not read.
std::string AdviceFor(const std::string& name, std::string_view head) {
  if (head.starts_with("NVIDIA Tegra Profiler Report") || name.ends_with(".nsys-rep") ||
      name.ends_with(".qdrep")) {
    return "is a report of Nsight Systems, whose format is private; export it with: nsys export "
           "--type sqlite " +
           ShellWord(name);
  }
  if (name.ends_with(".pftrace") || name.ends_with(".perfetto-trace")) {
    return "is in Perfetto's format; have the profiler write JSON, or run Perfetto's: traceconv "
           "json " +
           ShellWord(name);
  }
  if (head.starts_with("version https://git-lfs"))
    return "is only a pointer of Git LFS; fetch the file with: git lfs pull";
  if (IsXplane(name, head)) {
    return "is in XLA's own format; read the .trace.json.gz that JAX writes beside it, or convert "
           "it "
           "with: pip install xprof && python -c 'import sys, xprof.convert.raw_to_tool_data as x; "
           "print(x.xspace_to_tool_data(sys.argv[1:], \"trace_viewer\", {})[0])' " +
           ShellWord(name) + " > trace.json";
  }
  if (head.starts_with("PK\3\4") || head.starts_with("BZh9") || head.starts_with("\3757zXZ")) {
    return IsNamedLikeATrace(name.substr(0, name.rfind('.'))) || name.ends_with(".zip")
               ? "is packed with neither gzip nor zstd; unpack it first"
               : "";
  }
  return "";
}

// Calls `read`, and puts the file's name in its errors.
void Naming(const std::string& name, const Capture& capture, const std::function<void()>& read) {
  try {
    read();
  } catch (const NotATrace&) {
    throw;
  } catch (const Error& error) {
    const std::string why = std::string("cannot be read: ") + error.what();
    if (capture.format.empty()) throw NotATrace(why);
    throw Error(name + " " + why);
  }
}

}  // namespace

bool IsNamedLikeATrace(std::string_view name) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {".gpurec", ".gz", ".zst", ".tar", ".tgz", ".sqlite", ".db", ".rpd", "trace.json",
       "results.json", "trace.csv", "agent_info.csv"});
  return std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

Importer::Importer(Progress progress) : progress_(std::move(progress)) {}
Importer::~Importer() = default;

void Importer::Add(const File& file) {
  const auto size = static_cast<double>(file.Size());
  FileReader stored(file);
  uint64_t expanded = 0;
  Content content(stored, [&](size_t bytes) {
    expanded += bytes;
    if (expanded > kFreeExpansion + (stored.offset() * kMaxExpansion)) {
      throw Error(
          fmt::format("it expands more than {} times, which no profiler's file does; if "
                      "you trust it, unpack it first",
                      kMaxExpansion));
    }
    progress_(kParsingShare * std::min(1.0, static_cast<double>(stored.offset()) / size));
  });
  if (!content.plain() && file.Size() > kWorthAThread) content.UnpackAhead();
  if (Tar::Starts(content.head())) {
    AddArchive(file.path(), content);
  } else {
    AddContent(file.path(), content, content.plain() ? &file : nullptr);
  }
  StoreLatest();
}

bool Importer::Try(const File& file) {
  try {
    Add(file);
    return true;
  } catch (const NotATrace& refusal) {
    PassOver(file.path(), refusal.what());
    return false;
  }
}

Importer::Results Importer::Finish() {
  StoreCsvSets();
  return std::move(results_);
}

void Importer::AddArchive(const std::string& name, Content& content) {
  Tar tar(content);
  bool any = false;
  Remarks remarks;
  while (const std::optional<std::string> member = tar.Next()) {
    if (BaseName(*member).starts_with("._")) continue;  // Where macOS keeps a file's attributes.
    const std::string path = JoinPath(name, *member);
    try {
      Content inner(tar, content.on_read());
      AddContent(path, inner, nullptr);
      any = true;
    } catch (const NotATrace& refusal) {
      PassOver(path, refusal.what());
    }
  }
  content.Finish(remarks);
  if (!any)
    throw NotATrace(
        "is an archive with no other profiler's trace in it; unpack it, and name the files");
  if (!tar.cut() && !remarks.damaged()) return;
  constexpr std::string_view kCut =
      "its archive is cut short or corrupt, so files may be missing; copy it again";
  if (latest_) latest_->remarks.Say(Harm::kDamaged, kCut);
  for (const auto& [ending, capture] : csv_sets_) capture->remarks.Say(Harm::kDamaged, kCut);
  if (!latest_ && csv_sets_.empty()) results_.notes.push_back(fmt::format("{}: {}", name, kCut));
}

// `file` is null unless it holds the content as it is.
void Importer::AddContent(const std::string& name, Content& content, const File* file) {
  const std::string_view head = content.head();
  const bool is_database = head.starts_with(std::string_view("SQLite format 3\0", 16));
  if (!is_database && !IsJson(head)) {
    if (!IsRocprofCsv(head)) throw NotATrace(AdviceFor(name, head));
    AddCsv(name, content);
    return;
  }
  auto whole = std::make_unique<Capture>(name);
  Capture& capture = *whole;
  Naming(name, capture, [&] {
    if (is_database) {
      ReadDatabase(content, file, capture,
                   [this](double share) { progress_(kParsingShare * share); });
    } else {
      ReadJson(content, capture);
    }
    if (file == nullptr) content.Finish(capture.remarks);
  });
  StoreLatest();
  latest_ = std::move(whole);
}

void Importer::AddCsv(const std::string& name, Content& content) {
  const auto [start, ending] = RocprofCsvSet(name);
  if (start != csv_start_) StoreCsvSets();
  csv_start_ = start;
  std::unique_ptr<Capture>& capture = csv_sets_[ending];
  if (!capture) capture = std::make_unique<Capture>(name);
  const bool is_first = capture->format.empty();
  Naming(name, *capture, [&] {
    ReadRocprofCsv(content, content.head(), *capture);
    content.Finish(capture->remarks);
  });
  capture->name = is_first ? name : start + "*" + ending;
}

void Importer::StoreLatest() {
  if (latest_) Store(*std::exchange(latest_, nullptr));
}

void Importer::StoreCsvSets() {
  for (const auto& [ending, capture] : std::exchange(csv_sets_, {})) {
    if (!capture->format.empty()) Store(*capture);
  }
}

void Importer::PassOver(const std::string& name, std::string_view advice) {
  if (!advice.empty()) {
    results_.notes.push_back(fmt::format("{} was skipped: it {}", name, advice));
  } else if (IsNamedLikeATrace(name)) {
    results_.notes.push_back(name + " was skipped: it is not a trace, or its start is damaged");
  }
}

void Importer::Store(Capture& capture) {
  results_.traces.push_back(Transcribe(capture, payloads_, [this](double share) {
    progress_(kParsingShare + ((1 - kParsingShare) * share));
  }));
}

}  // namespace gpurec::imports
