#include "read/files/capture/pytorch.h"

#include <algorithm>
#include <array>

#include "base/number.h"
#include "read/model/origins/paths.h"
#include "trace/event/communication.h"

namespace gpurec::imports {
namespace {

using event::SiteKind;

constexpr std::string_view kStep = "ProfilerStep#";

// The profiler strips sys.path from files, so only the first word is left to know a library by.
bool IsLibrary(std::string_view file) {
  static constexpr auto kModules = std::to_array<std::string_view>({"<string>",
                                                                    "_collections_abc",
                                                                    "_weakrefset",
                                                                    "abc",
                                                                    "accelerate",
                                                                    "apex",
                                                                    "asyncio",
                                                                    "collections",
                                                                    "concurrent",
                                                                    "contextlib",
                                                                    "copy",
                                                                    "copyreg",
                                                                    "dataclasses",
                                                                    "deepspeed",
                                                                    "diffusers",
                                                                    "einops",
                                                                    "enum",
                                                                    "flash_attn",
                                                                    "flashinfer",
                                                                    "functools",
                                                                    "importlib",
                                                                    "inspect",
                                                                    "lightning",
                                                                    "logging",
                                                                    "multiprocessing",
                                                                    "numpy",
                                                                    "os",
                                                                    "pathlib",
                                                                    "PIL",
                                                                    "pytorch_lightning",
                                                                    "queue",
                                                                    "ray",
                                                                    "re",
                                                                    "runpy",
                                                                    "selectors",
                                                                    "sglang",
                                                                    "threading",
                                                                    "torch",
                                                                    "torchaudio",
                                                                    "torchrec",
                                                                    "torchvision",
                                                                    "tqdm",
                                                                    "transformer_engine",
                                                                    "transformers",
                                                                    "triton",
                                                                    "typing",
                                                                    "typing_extensions",
                                                                    "vllm",
                                                                    "weakref",
                                                                    "xformers"});
  return std::ranges::count(kModules, file.substr(0, file.find_first_of("/."))) > 0 ||
         model::IsLibraryFile(file);
}

// The value in "name, key = value, other = ...".
std::string_view ValueAfter(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  const size_t next = text.find(" = ");
  return next == std::string_view::npos ? text : text.substr(0, text.rfind(", ", next));
}

}  // namespace

void NameZone(Capture& capture, Record& zone, std::string_view name, SiteKind kind,
              std::string_view detail, std::string_view arguments) {
  // emit_nvtx writes "aten::add, seq = 4, op_id = 9, sizes = [[2], [2]]".
  if (name.find('=') != std::string_view::npos) {
    if (const size_t end = std::min(name.find(", seq = "), name.find(", op_id = "));
        end != std::string_view::npos) {
      detail = ValueAfter(name, ", sizes = ");
      name = name.substr(0, end);
      kind = SiteKind::kOperator;
    }
  }
  // Where annotations are not told from operators, these are still known by their spelling.
  if (kind == SiteKind::kOperator && name.find('#') != std::string_view::npos) {
    kind = SiteKind::kZone;
    detail = {};
  }
  if (name.starts_with(kStep)) {
    if (zone.kind != Kind::kGpuZone) {
      capture.Add({.start = zone.start,
                   .thread = zone.thread,
                   .subject = Number(capture.dictionary.Zone(name)),
                   .kind = Kind::kStep});
    }
    name = kStep.substr(0, kStep.size() - 1);
    detail = {};
  }
  zone.subject = Number(capture.dictionary.Zone(name, kind, detail, arguments));
}

std::string ArgumentsOf(std::string_view name, std::span<const std::string> types,
                        std::span<const std::string> values) {
  if (!event::Site::KeepsNumbersOf(name)) values = {};
  std::string arguments;
  for (size_t index = 0; index < types.size(); ++index, arguments += ';') {
    // A build by clang has its own word for one of them.
    const event::DataType type = event::FindDataType(
        &event::DataTypeFacts::in_cpp, types[index] == "long" ? "long int" : types[index]);
    if (type != event::DataType()) {
      arguments += event::FactsOf(type).name;
    } else if (index < values.size()) {
      // "True" and "False" become numbers.
      for (const char letter : values[index]) {
        if (letter == 'T' || letter == 'F') arguments += letter == 'T' ? '1' : '0';
        if (std::string_view("0123456789[], .-").find(letter) != std::string_view::npos)
          arguments += letter;
      }
    }
  }
  return arguments;
}

event::SiteId FrameSite(Dictionary& dictionary, std::string_view name) {
  constexpr auto kWorth = Dictionary::Worth::kZone;
  const size_t close = name.find("): ");
  const size_t open =
      close != std::string_view::npos ? name.rfind('(', close) : std::string_view::npos;
  const auto line = open != std::string_view::npos
                        ? ParseNumber<uint32_t>(name.substr(open + 1, close - open - 1))
                        : std::nullopt;
  if (line) {
    const std::string_view file = name.substr(0, open);
    return dictionary.Site({.function = dictionary.Name(name.substr(close + 3), kWorth),
                            .file = dictionary.Name(file, kWorth),
                            .line = *line,
                            .kind = IsLibrary(file) ? SiteKind::kLibraryFrame : SiteKind::kFrame});
  }
  std::string function(name.substr(0, name.rfind(" at 0x")));
  if (function.size() < name.size()) function += '>';
  return dictionary.Site(
      {.function = dictionary.Name(function, kWorth), .kind = SiteKind::kLibraryFrame});
}

event::PathId StackPath(Dictionary& dictionary, std::string_view frames) {
  event::PathId path{};
  while (!frames.empty()) {
    const size_t start = frames.rfind(';') + 1;
    if (start < frames.size())
      path = dictionary.Path(path, FrameSite(dictionary, frames.substr(start)));
    frames = frames.substr(0, start > 0 ? start - 1 : 0);
  }
  return path;
}

}  // namespace gpurec::imports
