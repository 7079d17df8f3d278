#include "read/files/capture/copies.h"

#include <array>

#include "base/text.h"

namespace gpurec::imports {
namespace {

using event::Memory;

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

Memory MemoryLettered(char letter) {
  if (letter == 'H') return Memory::kHost;
  return letter == 'D' || letter == 'A' || letter == 'P' ? Memory::kDevice : Memory::kUnknown;
}

}  // namespace

void ReadDirection(std::string_view name, Record& copy) {
  for (const std::string_view arrow : {" -> ", "_TO_", "To"}) {
    if (const size_t at = name.find(arrow); at != std::string_view::npos) {
      copy.source = MemoryNamed(name.substr(0, at));
      copy.destination = MemoryNamed(name.substr(at));
      break;
    }
  }
  if (const size_t at = name.find("to", 1); at != std::string_view::npos && at + 2 < name.size()) {
    if (copy.source == Memory::kUnknown) copy.source = MemoryLettered(name[at - 1]);
    if (copy.destination == Memory::kUnknown) copy.destination = MemoryLettered(name[at + 2]);
  }
}

}  // namespace gpurec::imports
