#include "record/sources/cuda/nvtx/payload_numbers.h"

#include <cstdint>
#include <cstring>
#include <utility>

namespace gpurec::cuda {
namespace {

constexpr size_t kMaxNumbers = 16;  // Of one schema.

template <class Number>
std::optional<double> ReadNumber(const void* field) {
  constexpr int64_t kLargestExact = int64_t{1} << 53;
  Number number{};
  std::memcpy(&number, field, sizeof(number));
  if constexpr (std::is_integral_v<Number>) {
    if (std::cmp_greater(number, kLargestExact) || std::cmp_less(number, -kLargestExact))
      return std::nullopt;
  }
  return static_cast<double>(number);
}

template <class Number>
constexpr PayloadNumber kAs{.bytes = sizeof(Number), .read = ReadNumber<Number>};

// Blank for any other type.
PayloadNumber NumberOfType(uint64_t type) {
  switch (type) {
    case NVTX_PAYLOAD_ENTRY_TYPE_INT8: return kAs<int8_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_UCHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT8: return kAs<uint8_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_SHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT16: return kAs<int16_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_USHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT16: return kAs<uint16_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_INT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT32: return kAs<int32_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT32: return kAs<uint32_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_LONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT64: return kAs<int64_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_SIZE:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT64: return kAs<uint64_t>;
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32: return kAs<float>;
    case NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64: return kAs<double>;
    default: return {};
  }
}

}  // namespace

std::optional<double> PlainNumberIn(const nvtxEventAttributes_t& attributes) {
  switch (attributes.payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: return ReadNumber<uint64_t>(&attributes.payload);
    case NVTX_PAYLOAD_TYPE_INT64: return ReadNumber<int64_t>(&attributes.payload);
    case NVTX_PAYLOAD_TYPE_DOUBLE: return ReadNumber<double>(&attributes.payload);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: return ReadNumber<uint32_t>(&attributes.payload);
    case NVTX_PAYLOAD_TYPE_INT32: return ReadNumber<int32_t>(&attributes.payload);
    case NVTX_PAYLOAD_TYPE_FLOAT: return ReadNumber<float>(&attributes.payload);
    default: return std::nullopt;
  }
}

std::optional<double> PayloadNumber::In(const nvtxPayloadData_t& payload) const {
  if (payload.payload == nullptr || offset > payload.size || payload.size - offset < bytes)
    return std::nullopt;
  return read(static_cast<const char*>(payload.payload) + offset);
}

// An entry with no offset follows the one before it, as in a struct of C's.
std::vector<PayloadNumber> FindNumbers(const nvtxPayloadSchemaAttr_t& attributes,
                                       std::span<const nvtxPayloadSchemaEntry_t> entries) {
  const bool is_packed = (attributes.fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT) != 0 &&
                         attributes.packAlign != 0;
  std::vector<PayloadNumber> numbers;
  std::optional<size_t> end = 0;
  for (const nvtxPayloadSchemaEntry_t& entry : entries) {
    PayloadNumber number = NumberOfType(entry.type);
    if (number.read == nullptr || entry.flags != 0 || (entry.offset == 0 && !end)) {
      end.reset();
      continue;
    }
    const size_t align = is_packed ? std::min(number.bytes, attributes.packAlign) : number.bytes;
    number.offset =
        entry.offset != 0 ? entry.offset : (end.value_or(0) + align - 1) / align * align;
    number.name = entry.name;
    end = number.offset + number.bytes;
    if (number.name != nullptr && numbers.size() < kMaxNumbers) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace gpurec::cuda
