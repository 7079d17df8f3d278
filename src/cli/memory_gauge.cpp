#include "cli/memory_gauge.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>

#include "base/number.h"
#include "base/text.h"

namespace gpurec::cli {

MemoryGauge::MemoryGauge()
    : file_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC), "/proc/self/statm") {}

bool MemoryGauge::Exceeds(size_t bytes) const {
  if (Read() <= bytes) return false;
  malloc_trim(0);
  return Read() > bytes;
}

size_t MemoryGauge::Read() const {
  std::array<char, 128> text{};
  if (pread(file_.descriptor(), text.data(), text.size() - 1, 0) <= 0) return 0;
  const std::vector<std::string> pages = Split(text.data(), ' ');  // All, resident, shared, ...
  if (pages.size() < 3) return 0;
  const size_t resident = ParseNumber<size_t>(pages[1]).value_or(0);
  const size_t shared = ParseNumber<size_t>(pages[2]).value_or(0);
  return (resident - std::min(resident, shared)) * static_cast<size_t>(getpagesize());
}

}  // namespace gpurec::cli
