#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace gpurec::recorder {

// Reads memory of this process that another thread may change, free or unmap at any moment. The
// kernel makes the copies, so a bad address gives zeros where a load would crash. What it reads may
// still be stale or torn. Neighbouring reads share one copy, until Forget.
// Threads: one at a time. Keeps errno.
class Peeker {
 public:
  enum class Trust : uint8_t {
    kNone,
    kKeptAlive,  // Only for what the calling thread itself keeps from changing.
  };

  explicit Peeker(Trust trust = Trust::kNone) : trust_(trust) {}

  // False under a sandbox that refuses the system call.
  static bool Works();

  // False if some of it could not be read.
  bool Copy(const char* from, std::span<char> into);

  template <class T = const char*>
  T Read(const char* object, ptrdiff_t offset) {
    std::array<char, sizeof(T)> bytes{};
    if (object == nullptr || !Copy(Beyond(object, offset), bytes)) return {};
    return std::bit_cast<T>(bytes);
  }

  void Forget() { starts_ = {}; }

  // The address may be garbage, so this is not a pointer's own arithmetic.
  static const char* Beyond(const char* object, ptrdiff_t offset) {
    return std::bit_cast<const char*>(std::bit_cast<uintptr_t>(object) +
                                      static_cast<uintptr_t>(offset));
  }

 private:
  // More would slow the program, whose core must take back each cache line that we have read.
  static constexpr size_t kPieceBytes = 512;
  static constexpr size_t kPieces = 8;

  const char* PieceAt(uintptr_t start);

  Trust trust_;
  size_t next_ = 0;
  std::array<uintptr_t, kPieces> starts_{};
  std::array<std::array<char, kPieceBytes>, kPieces> pieces_;
};

}  // namespace gpurec::recorder
