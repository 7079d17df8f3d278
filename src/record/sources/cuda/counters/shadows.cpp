#include "record/sources/cuda/counters/shadows.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "base/loader.h"

namespace gpurec::cuda {
namespace {

// A shadow is an ELF note: the distance from its contents to the fatbin, then the table's name.
constexpr std::string_view kOwner("gpurec\0", 7);
constexpr uint32_t kShadowType = 1;

void ReadNotes(std::string_view notes, size_t alignment, std::vector<Shadow>& shadows) {
  const auto aligned = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  for (Elf64_Nhdr header{}; notes.size() >= sizeof(header);) {
    std::memcpy(&header, notes.data(), sizeof(header));
    const size_t start = aligned(sizeof(header) + header.n_namesz);
    if (start + header.n_descsz > notes.size()) return;
    const std::string_view contents = notes.substr(start, header.n_descsz);
    if (int64_t distance = 0; header.n_type == kShadowType && contents.size() > sizeof(distance) &&
                              notes.substr(sizeof(header), header.n_namesz) == kOwner) {
      std::memcpy(&distance, contents.data(), sizeof(distance));
      const std::string_view name = contents.substr(sizeof(distance));
      shadows.push_back({std::string(name.substr(0, name.find('\0'))), contents.data() + distance});
    }
    notes.remove_prefix(std::min(aligned(start + header.n_descsz), notes.size()));
  }
}

int ReadObject(dl_phdr_info* object, size_t /*size*/, void* shadows) noexcept {
  try {
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_NOTE) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      ReadNotes({start, segment.p_memsz}, segment.p_align == 8 ? 8 : 4,
                *static_cast<std::vector<Shadow>*>(shadows));
    }
    return 0;
  } catch (const std::exception&) {
    return 1;
  }
}

}  // namespace

std::vector<Shadow> FindShadows() {
  std::vector<Shadow> shadows;
  if (ForEachLoaded(ReadObject, &shadows) != 0) throw std::bad_alloc();
  return shadows;
}

}  // namespace gpurec::cuda
