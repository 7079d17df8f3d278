#include "import/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "import/content.h"
#include "import/formats.h"
#include "import/refusal.h"
#include "import/tar.h"
#include "import/transcribe.h"

namespace gpurec::imports {
namespace {

constexpr double kParsingShare = 0.7;

// A smaller file is unpacked sooner than a thread is started.
constexpr uint64_t kWorthAThread = 128 * kKiB;

bool IsJson(std::string_view head) {
  const size_t start = head.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && (head[start] == '{' || head[start] == '[');
}

bool IsNamedLikeATrace(std::string_view name) {
  constexpr auto kEndings =
      std::to_array<std::string_view>({".gz", ".zst", ".tar", ".tgz", ".sqlite", ".db", ".rpd",
                                       "trace.json", "results.json", "trace.csv"});
  return std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

}  // namespace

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

Importer::Results Importer::Finish() { return std::move(results_); }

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
  if (tar.cut() || remarks.damaged()) {
    results_.notes.push_back(name +
                             " is cut short or corrupt, so files may be missing; copy it again");
  }
}

// `file` is null unless it holds the content as it is.
void Importer::AddContent(const std::string& name, Content& content, const File* /*file*/) {
  Capture capture(name);
  try {
    if (!IsJson(content.head())) throw NotATrace();
    ReadJson(content, capture);
    content.Finish(capture.remarks);
  } catch (const NotATrace&) {
    throw;
  } catch (const Error& error) {
    const std::string why = std::string("cannot be read: ") + error.what();
    if (capture.format.empty()) throw NotATrace(why);
    throw Error(name + " " + why);
  }
  Store(capture);
}

void Importer::PassOver(const std::string& name, std::string_view advice) {
  if (!advice.empty()) {
    results_.notes.push_back(fmt::format("{} was skipped: it {}", name, advice));
  } else if (IsNamedLikeATrace(name)) {
    results_.notes.push_back(name + " was skipped: it is not a trace, or its start is damaged");
  }
}

void Importer::Store(Capture& capture) {
  results_.traces.push_back(Transcribe(capture, spool_, [this](double share) {
    progress_(kParsingShare + ((1 - kParsingShare) * share));
  }));
}

}  // namespace gpurec::imports
