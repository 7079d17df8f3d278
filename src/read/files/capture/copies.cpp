#include "read/files/capture/copies.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpurec::imports {
namespace {

using event::Memory;

Memory MemoryLettered(char letter) {
  if (letter == 'H') return Memory::kHost;
  return letter == 'D' || letter == 'A' || letter == 'P' ? Memory::kDevice : Memory::kUnknown;
}

bool DropStart(std::string_view& text, std::initializer_list<std::string_view> starts) {
  const auto* found =
      std::ranges::find_if(starts, [&](std::string_view start) { return text.starts_with(start); });
  if (found != starts.end()) text.remove_prefix(found->size());
  return found != starts.end();
}

}  // namespace

event::OpKind KindOfWork(std::string_view name) {
  using event::OpKind;
  if (IsMigration(name)) return OpKind::kCopy;
  DropStart(name, {"cuda", "hip"});
  const bool is_plain_word = name == "Copy" || name == "Fill";
  const bool copies = DropStart(name, {"Memcpy", "Copy"});
  if (is_plain_word || (!copies && !DropStart(name, {"Memset", "Fill"}))) return OpKind::kKernel;
  while (
      DropStart(name, {"Host",  "Device",  "Array", "Peer",       "Buffer", "Image", "Rect", "To",
                       "Other", "Default", "Async", "WithStream", "to",     "32",    "16",   "8",
                       "2",     "3",       "H",     "D",          "A",      "P"})) {
  }
  if (!name.empty() && !name.starts_with(' ')) return OpKind::kKernel;
  return copies ? OpKind::kCopy : OpKind::kFill;
}

bool IsMigration(std::string_view name) {
  return DropStart(name, {"Migration ", "Memcpy Unified ", "UM_BYTES_TRANSFER_"});
}

Memory MemoryNamed(std::string_view words) {
  constexpr auto kWords =
      std::to_array<std::pair<std::string_view, Memory>>({{"pageable", Memory::kPageable},
                                                          {"pinned", Memory::kPinned},
                                                          {"managed", Memory::kManaged},
                                                          {"host", Memory::kHost},
                                                          {"device", Memory::kDevice},
                                                          {"array", Memory::kDevice}});
  for (const auto& [word, memory] : kWords) {
    if (ContainsInAnyCase(words, word)) return memory;
  }
  return Memory::kUnknown;
}

void ReadDirection(std::string_view name, Record& copy) {
  for (const std::string_view arrow : {" -> ", "_TO_", "To"}) {
    if (const size_t at = name.find(arrow); at != std::string_view::npos) {
      copy.source = MemoryNamed(name.substr(0, at));
      copy.destination = MemoryNamed(name.substr(at));
      break;
    }
  }
  for (const std::string_view arrow : {"to", "2"}) {
    const size_t at = name.find(arrow, 1);
    if (at == std::string_view::npos || at + arrow.size() >= name.size()) continue;
    const Memory source = MemoryLettered(name[at - 1]);
    const Memory destination = MemoryLettered(name[at + arrow.size()]);
    if (source == Memory::kUnknown || destination == Memory::kUnknown) continue;
    if (copy.source == Memory::kUnknown) copy.source = source;
    if (copy.destination == Memory::kUnknown) copy.destination = destination;
  }
}

void DescribeCopy(Dictionary& dictionary, Record& copy) {
  std::string_view name = dictionary[event::NameId{copy.subject}];
  if (IsMigration(name)) {
    const bool to_device = ContainsInAnyCase(name, "htod");
    const bool to_host = ContainsInAnyCase(name, "dtoh");
    name = "Migration DtoD";
    if (to_device || to_host) name = to_device ? "Migration HtoD" : "Migration DtoH";
    copy.subject = Number(dictionary.Name(name));
    copy.link = 0;
    copy.stream = event::StreamId::kNone;
  }
  ReadDirection(name, copy);
}

}  // namespace gpurec::imports
