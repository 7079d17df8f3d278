#include "read/files/gpurec/strip.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/one_of.h"
#include "record/collector/sink.h"
#include "trace/format/chunk_reader.h"
#include "trace/format/decoder.h"
#include "trace/format/encoder.h"
#include "trace/format/name_texts.h"

namespace gpurec::files {
namespace {

using event::NameId;

// Libraries are known by their packages and by the system's folders.
std::string WithoutFolders(std::string_view path) {
  if (const size_t at = path.rfind("-packages/"); at != std::string_view::npos)
    return "/site" + std::string(path.substr(at));
  return path.starts_with("/usr/") || path.starts_with("/lib/") ? std::string(path)
                                                                : BaseName(path);
}

std::string WithoutPaths(std::string_view text) {
  constexpr std::string_view kEdges = " \t\n'\"(),=";
  std::string kept;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(kEdges, at), text.size());
    const std::string_view word = text.substr(at, end - at);
    kept += word.starts_with('/') && word.rfind('/') > 0 ? WithoutFolders(word) : word;
    kept += text.substr(end, 1);
    at = end + 1;
  }
  return kept;
}

// What a name is used as. The most telling use is last.
enum class Use : uint8_t { kNone, kHarmless, kFile, kCommand, kHost, kUuid, kNote };

// Visits every event twice: once to learn what the names are, and then to copy it.
class Stripper {
 public:
  void Select(uint32_t process) { names_ = &by_process_[process_ = process]; }

  template <class Event>
  void Learn(const Event& event) {
    if constexpr (std::is_same_v<Event, event::Name>) names_->texts.Add(event);
    if constexpr (std::is_same_v<Event, event::Note>) Note(event.text, Use::kNote);
    if constexpr (std::is_same_v<Event, event::Symbol>) files_.emplace(event.file);
    if constexpr (OneOf<Event, event::RunStart, event::ProcessStart, event::Sighting>)
      Note(event.command, Use::kCommand);
    if constexpr (std::is_same_v<Event, event::Site>) {
      Note(event.file, Use::kFile);
      files_.insert(names_->texts.Text(event.file));
    }
    if constexpr (std::is_same_v<Event, event::Device>) {
      Note(event.name, Use::kHarmless);
      Note(event.uuid, Use::kUuid);
    }
    if constexpr (std::is_same_v<Event, event::RunStart>) {
      run_ = event.id;
      Note(event.host, Use::kHost);
      Note(event.version, Use::kHarmless);
      Note(event.imported_from, Use::kHarmless);
    }
  }

  template <class Event>
  void Copy(const Event& event, format::Encoder& encoder) {
    encoder.Add(event);
  }

  // They hold the paths of their sources in the compiler's own format.
  void Copy(
      const OneOf<event::CounterSection, event::CounterFunction, event::CounterSet,
                  event::CounterGain, event::InstructionGain, event::StallGain> auto& /*event*/,
      format::Encoder& /*encoder*/) {}

  void Copy(const event::Name& piece, format::Encoder& encoder) {
    if (piece.offset == 0) encoder.Add(event::Name{.id = piece.id, .text = TextFor(piece.id)});
  }

  static void Copy(const event::Symbol& symbol, format::Encoder& encoder) {
    encoder.Add(event::Symbol{symbol.site, symbol.inlined, symbol.line, symbol.function,
                              WithoutFolders(symbol.file)});
  }

  void Copy(const event::ZoneRequest& request, format::Encoder& encoder) {
    encoder.Add(event::ZoneRequest{request.zone,
                                   fmt::format("request-{}", NumberOf(request.id, requests_))});
  }

  // Its later lines list requests and commands.
  void Copy(const event::Trigger& trigger, format::Encoder& encoder) {
    const std::string text = WithoutFiles(trigger.text.substr(0, trigger.text.find('\n')));
    const std::string origin = WithoutFiles(trigger.origin);
    encoder.Add(event::Trigger{trigger.start, trigger.end, trigger.excess_ns, 0, trigger.kind, text,
                               trigger.cause, origin});
  }

 private:
  struct Names {
    format::NameTexts texts;
    std::map<NameId, Use> uses;
  };

  using Numbers = std::map<std::string, size_t>;

  static size_t NumberOf(std::string_view text, Numbers& numbers) {
    return numbers.try_emplace(std::string(text), numbers.size() + 1).first->second;
  }

  void Note(NameId id, Use use) { names_->uses[id] = std::max(names_->uses[id], use); }

  std::string TextFor(NameId id) {
    std::string text = names_->texts.Text(id);
    switch (names_->uses[id]) {
      case Use::kFile: return WithoutFolders(text);
      case Use::kCommand:
        return text.starts_with('\'') ? "program" : BaseName(text.substr(0, text.find(' ')));
      case Use::kHost: return fmt::format("host-{:x}", run_);
      case Use::kUuid: return fmt::format("{:x}-{}", run_, NumberOf(text, uuids_));
      case Use::kNote: return "a note was taken out by gpurec strip";
      // Such a name of the run's is the command of a process that its window has dropped.
      case Use::kNone: return process_ == format::kRunItself ? "-" : WithoutPaths(text);
      case Use::kHarmless: break;
    }
    return text;
  }

  // A path that is known may have spaces.
  std::string WithoutFiles(std::string_view whole) const {
    std::string text(whole);
    for (const std::string& file : files_) {
      const size_t at = file.empty() ? std::string::npos : text.find(file);
      if (at != std::string::npos) text.replace(at, file.size(), WithoutFolders(file));
    }
    return WithoutPaths(text);
  }

  std::map<uint32_t, Names> by_process_;
  uint32_t process_ = 0;
  Names* names_ = nullptr;
  uint64_t run_ = 0;
  std::set<std::string> files_;
  Numbers uuids_;
  Numbers requests_;
};

}  // namespace

void Strip(const File& trace, const File& to) {
  Stripper stripper;
  format::Decoder decoder;
  format::ChunkReader first_pass(trace);
  while (const std::optional<format::Chunk> chunk = first_pass.Next()) {
    stripper.Select(chunk->header.process);
    if (!chunk->payload.empty())
      decoder.Decode(chunk->payload, [&](const auto& item) { stripper.Learn(item); });
  }
  collector::FileSink sink(to, 0);
  sink.Append(format::Serialize(format::FileHeader()), 0);
  format::Encoder encoder;
  // A live trace has grown since, by names whose uses are not known.
  for (format::ChunkReader reader(trace); reader.offset() < first_pass.offset();) {
    std::optional<format::Chunk> chunk = reader.Next();
    if (!chunk) break;
    if (!chunk->payload.empty()) {
      stripper.Select(chunk->header.process);
      decoder.Decode(chunk->payload, [&](const auto& item) { stripper.Copy(item, encoder); });
      if (encoder.empty()) continue;
      chunk->payload = encoder.Finish(chunk->header.type, chunk->header.process).payload;
    }
    sink.Append(format::Serialize(*chunk), 0);
  }
}

}  // namespace gpurec::files
