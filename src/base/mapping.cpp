#include "base/mapping.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"

namespace gpurec {

Mapping Mapping::Shared(const File& file) {
  return {file.Size(), MAP_SHARED, file.descriptor(), file.path()};
}

Mapping Mapping::Anonymous(size_t size) {
  return {size, MAP_PRIVATE | MAP_ANONYMOUS, -1, "memory"};
}

Mapping::Mapping(size_t size, int flags, int descriptor, const std::string& what) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (address == MAP_FAILED) throw SystemError("map " + what, errno);
  bytes_ = {static_cast<uint8_t*>(address), size};
}

Mapping::Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void Mapping::ExpectScatteredUse() const {
  for (const int advice : {MADV_RANDOM, MADV_NOHUGEPAGE}) {
    madvise(bytes_.data(), bytes_.size(), advice);
  }
}

void Mapping::Disconnect() const noexcept {
  constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  // It adds no mapping and needs no memory. Were it to fail, the file would merely stay mapped.
  // Another thread's access finds the old page or the new, so it is no race. ThreadSanitizer takes
  // libc's mmap for a write to every byte, and would report one in its users' programs.
  syscall(SYS_mmap, bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE, kFlags, -1, 0);
}

void Mapping::WithholdFromChildren() const {
  if (madvise(bytes_.data(), bytes_.size(), MADV_DONTFORK) != 0) {
    throw SystemError("keep a mapping from child processes", errno);
  }
}

}  // namespace gpurec
