// Reads .eh_frame, which section 6.4 of DWARF and the Linux Standard Base describe. The compiler's
// runtime finds a function's entry there, but has no call that tells what the entry says.

#include "record/recorder/origins/frame_rule.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "base/loader.h"

// The third of `bases` becomes the function's start.
// NOLINTNEXTLINE(bugprone-reserved-identifier): libgcc installs no header for it.
extern "C" const char* _Unwind_Find_FDE(uintptr_t address, std::array<uintptr_t, 3>* bases);

namespace gpurec::recorder {
namespace {

// DWARF's numbers for registers.
constexpr uint64_t kFramePointer = 6;
constexpr uint64_t kStackPointer = 7;
constexpr uint64_t kReturnAddress = 16;
constexpr uint64_t kNoRegister = UINT64_MAX;

// One entry of the table. The loader has mapped it as part of the code, so it is trusted as that
// is.
class TableEntry {
 public:
  explicit TableEntry(const char* start) : at_(start) {
    const auto length = Fixed<uint32_t>();
    end_ = at_ + length;
  }

  const char* at() const { return at_; }
  bool done() const { return at_ >= end_; }
  void Skip(uint64_t bytes) { at_ += bytes; }

  template <class T>
  T Fixed() {
    T value;
    std::memcpy(&value, at_, sizeof(T));
    at_ += sizeof(T);
    return value;
  }

  uint64_t Unsigned() {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = Fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << (shift % 64);
      if (byte < 0x80) return value;
    }
  }

  int64_t Signed() {
    const char* start = at_;
    const uint64_t value = Unsigned();
    const ptrdiff_t spare = std::max<ptrdiff_t>(64 - (7 * (at_ - start)), 0);
    return static_cast<int64_t>(value << spare) >> spare;
  }

 private:
  const char* at_;
  const char* end_;
};

// Where a frame keeps one of its caller's registers.
struct Kept {
  enum class How : uint8_t { kInPlace, kOnStack, kNowhere, kOtherwise };

  How how = How::kInPlace;
  int64_t offset = 0;  // From the caller's stack pointer.
};

struct Row {
  uint64_t base = kNoRegister;
  int64_t offset = 0;
  std::array<Kept, kReturnAddress + 1> registers;
};

// Runs a function's instructions as far as one address.
class RowFinder {
 public:
  RowFinder(uint64_t distance, int64_t scale) : distance_(distance), scale_(scale) {}

  // Empty if there is an instruction that compilers do not write.
  std::optional<Row> Find(TableEntry common, TableEntry own) {
    if (!Run(common)) return std::nullopt;
    first_ = row_;
    return Run(own) ? std::optional(row_) : std::nullopt;
  }

 private:
  using enum Kept::How;

  enum Operation : uint8_t {
    kNop = 0x00,
    kAdvance1 = 0x02,
    kAdvance2 = 0x03,
    kAdvance4 = 0x04,
    kUndefined = 0x07,
    kSameValue = 0x08,
    kInRegister = 0x09,
    kRemember = 0x0a,
    kRecall = 0x0b,
    kBaseAndOffset = 0x0c,
    kBase = 0x0d,
    kOffset = 0x0e,
    kBaseExpression = 0x0f,
    kExpression = 0x10,
    kArgumentsSize = 0x2e,
    // These have an operand in their low six bits.
    kAdvance = 0x40,
    kSave = 0x80,
    kRestore = 0xc0,
  };

  bool Run(TableEntry& entry) {
    while (!entry.done() && position_ <= distance_) {
      if (!RunOne(entry)) return false;
    }
    return true;
  }

  bool RunOne(TableEntry& entry) {
    const auto byte = entry.Fixed<uint8_t>();
    const unsigned operand = byte % kAdvance;
    switch (byte < kAdvance ? byte : byte - operand) {
      case kNop: break;
      case kAdvance: position_ += operand; break;
      case kAdvance1: position_ += entry.Fixed<uint8_t>(); break;
      case kAdvance2: position_ += entry.Fixed<uint16_t>(); break;
      case kAdvance4: position_ += entry.Fixed<uint32_t>(); break;
      case kSave: Set(operand, {kOnStack, static_cast<int64_t>(entry.Unsigned()) * scale_}); break;
      case kRestore:
        if (operand <= kReturnAddress) Set(operand, first_.registers[operand]);
        break;
      case kUndefined: Set(entry.Unsigned(), {kNowhere}); break;
      case kSameValue: Set(entry.Unsigned(), {kInPlace}); break;
      case kInRegister: Set(entry.Unsigned(), {kOtherwise}); [[fallthrough]];
      case kArgumentsSize: entry.Unsigned(); break;
      case kExpression:
        Set(entry.Unsigned(), {kOtherwise});
        entry.Skip(entry.Unsigned());
        break;
      case kBase: row_.base = entry.Unsigned(); break;
      case kBaseAndOffset: row_.base = entry.Unsigned(); [[fallthrough]];
      case kOffset: row_.offset = static_cast<int64_t>(entry.Unsigned()); break;
      case kBaseExpression:
        row_.base = kNoRegister;
        entry.Skip(entry.Unsigned());
        break;
      case kRemember: return !std::exchange(remembered_, row_);
      case kRecall:
        if (!remembered_) return false;
        row_ = *remembered_;
        remembered_.reset();
        break;
      default: return false;
    }
    return true;
  }

  void Set(uint64_t number, Kept kept) {
    if (number <= kReturnAddress) row_.registers[number] = kept;
  }

  uint64_t distance_;
  int64_t scale_;
  uint64_t position_ = 0;
  Row row_;
  Row first_;
  std::optional<Row> remembered_;
};

// Of a pointer in one of the table's encodings; 0 for one that compilers do not use there.
size_t PointerBytes(uint8_t encoding) {
  switch (encoding & 0x7) {
    case 3: return 4;
    case 0:
    case 4: return 8;
    default: return 0;
  }
}

std::optional<Row> ReadRow(TableEntry own, uint64_t distance) {
  const char* link = own.at();
  TableEntry common(link - own.Fixed<uint32_t>());
  common.Skip(sizeof(uint32_t));
  const auto version = common.Fixed<uint8_t>();
  const std::string_view extras = common.at();
  common.Skip(extras.size() + 1);
  // Each letter after the z has data. That of R, which comes last, is how `own` stores addresses.
  if (version > 3 || (extras != "zR" && extras != "zPLR" && extras != "zPR" && extras != "zLR")) {
    return std::nullopt;
  }
  if (common.Unsigned() != 1) return std::nullopt;  // The unit of an advance.
  const int64_t scale = common.Signed();
  if (common.Unsigned() != kReturnAddress) return std::nullopt;
  common.Skip(common.Unsigned() - 1);
  const size_t pointer_bytes = PointerBytes(common.Fixed<uint8_t>());
  if (pointer_bytes == 0) return std::nullopt;
  own.Skip(2 * pointer_bytes);  // The function's start and size.
  own.Skip(own.Unsigned());
  return RowFinder(distance, scale).Find(common, own);
}

}  // namespace

uintptr_t FrameRule::FunctionAt(uintptr_t address) {
  const NoFork no_fork;
  std::array<uintptr_t, 3> bases{};
  return _Unwind_Find_FDE(address, &bases) != nullptr ? bases.back() : 0;
}

FrameRule FrameRule::At(uintptr_t address) {
  using enum Kept::How;
  const NoFork no_fork;
  std::array<uintptr_t, 3> bases{};
  const char* entry = _Unwind_Find_FDE(address, &bases);
  if (entry == nullptr) return {.kind = Kind::kOutermost};
  const std::optional<Row> row = ReadRow(TableEntry(entry), address - bases.back());
  if (!row) return {.kind = Kind::kIntricate};

  const Kept back = row->registers[kReturnAddress];
  if (back.how == kNowhere) return {.kind = Kind::kOutermost};
  const Kept pointer = row->registers[kFramePointer];
  const bool saved = pointer.how == kOnStack && pointer.offset <= -8 && pointer.offset > INT16_MIN;
  const bool plain = (row->base == kStackPointer || row->base == kFramePointer) &&
                     std::in_range<uint32_t>(row->offset) && back.how == kOnStack &&
                     back.offset == -8 && row->registers[kStackPointer].how == kInPlace &&
                     (saved || pointer.how == kInPlace);
  if (!plain) return {.kind = Kind::kIntricate};
  return {.offset = static_cast<uint32_t>(row->offset),
          .saved_frame_pointer = static_cast<uint16_t>(-pointer.offset),
          .kind = row->base == kStackPointer ? Kind::kFromStackPointer : Kind::kFromFramePointer};
}

}  // namespace gpurec::recorder
