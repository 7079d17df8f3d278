#include "record/sources/hsa/counters/shadows.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <memory>
#include <set>

#include "base/error.h"
#include "record/counters/bundles.h"
#include "record/counters/code_object.h"
#include "record/sources/hsa/libraries.h"

namespace gpurec::hsa {
namespace {

using counters::kLlvmUnitTablePrefix;

// Those that are there for every architecture of their bundle, since HIP chooses among them.
std::set<std::string> TablesIn(const counters::Bundles& bundles) {
  std::set<std::string> tables;
  for (const std::vector<ByteView>& objects : bundles.plain) {
    std::map<std::string, size_t> definitions;
    for (const ByteView object : objects) {
      for (const std::string& name : counters::DefinedSymbols(object, kLlvmUnitTablePrefix)) {
        if (++definitions[name] == objects.size()) tables.insert(name);
      }
    }
  }
  return tables;
}

void ReadShadows(ByteView image, uintptr_t base, std::vector<Shadow>& shadows) {
  const ByteView device_code = counters::SectionNamed(image, ".hip_fatbin");
  if (device_code.empty()) return;
  const auto offsets = counters::SymbolOffsets(image, kLlvmUnitTablePrefix);
  if (offsets.empty()) return;  // So the gigabytes of a library with no counters are not read.

  const auto bundles = counters::Bundles::Read(device_code);
  const std::set<std::string> tables = TablesIn(bundles);
  for (const auto& [name, offset] : offsets) {
    const bool is_safe = tables.contains(name);
    if (!is_safe && !bundles.some_are_compressed) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    shadows.push_back({name, reinterpret_cast<const void*>(base + offset), is_safe});
  }
}

}  // namespace

std::vector<Shadow> FindShadows() {
  std::vector<Shadow> shadows;
  for (const Library& library : ListLibraries()) {
    try {
      const File file = File::Open(library.path, O_RDONLY);
      const size_t bytes = file.Size();
      void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
      if (start == MAP_FAILED) continue;
      const auto unmap = [bytes](void* pages) { munmap(pages, bytes); };
      const std::unique_ptr<void, decltype(unmap)> mapped(start, unmap);
      ReadShadows({static_cast<const uint8_t*>(start), bytes}, library.base, shadows);
    } catch (const SystemError&) {
      continue;  // It has no file, as the kernel's own has none.
    }
  }
  return shadows;
}

}  // namespace gpurec::hsa
