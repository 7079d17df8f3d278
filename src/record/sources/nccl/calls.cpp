#include "record/sources/nccl/calls.h"

#include "trace/event/communication.h"

namespace gpurec::nccl {
namespace {

using event::CommFunction;
using event::DataType;

// NCCL's words are literals, so each thread knows the last few by their addresses.
template <auto kFind>
auto Recall(const char* word) {
  using Value = decltype(kFind(word));
  static constinit thread_local std::array<std::pair<const char*, Value>, 8> known{};
  if (word == nullptr) return Value();
  const auto found = std::ranges::find(known, word, &std::pair<const char*, Value>::first);
  if (found != known.end()) return found->second;
  std::shift_right(known.begin(), known.end(), 1);
  return (known.front() = {word, kFind(word)}).second;
}

// The only type that NCCL has no word for is ncclUint8.
DataType TypeCalled(std::string_view word) {
  if (word == "Unknown") return DataType::kUint8;
  if (word.starts_with("nccl")) word.remove_prefix(4);
  return event::FindDataType(&event::DataTypeFacts::name, Lower(std::string(word)));
}

CommFunction FunctionOf(const char* word) { return Recall<event::CommFunctionIn>(word); }
DataType TypeOf(const char* word) { return Recall<TypeCalled>(word); }

CommFunction FunctionOf(uint8_t number) {
  using enum CommFunction;
  constexpr std::array kByNumber{kBroadcast, kReduce,  kAllGather, kReduceScatter,
                                 kAllReduce, kUnknown, kSend,      kRecv};
  return number < kByNumber.size() ? kByNumber[number] : kUnknown;
}

DataType TypeOf(uint8_t number) {
  using enum DataType;
  constexpr std::array kByNumber{kInt8,    kUint8,   kInt32,   kUint32,   kInt64,      kUint64,
                                 kFloat16, kFloat32, kFloat64, kBfloat16, kFloat8E4M3, kFloat8E5M2};
  return number < kByNumber.size() ? kByNumber[number] : kUnknown;
}

Call Read(const auto& body, int peer) {
  Call call{.function = FunctionOf(body.function), .datatype = TypeOf(body.datatype), .peer = peer};
  if (const uint8_t each = event::FactsOf(call.datatype).bytes) call.bytes = body.count * each;
  return call;
}

// By the hand-over, NCCL has made plain bytes of what it only moves.
Call ReadHandedOver(const auto& body) {
  Call call = Read(body, body.root);
  if (call.function == CommFunction::kAllGather || call.function == CommFunction::kBroadcast)
    call.datatype = DataType::kUnknown;
  return call;
}

}  // namespace

Call CallOf(const CollBody<uint8_t>& body) { return ReadHandedOver(body); }
Call CallOf(const CollBody<const char*>& body) { return ReadHandedOver(body); }
Call CallOf(const P2pBodyOf1& body) { return Read(body, body.peer); }
Call CallOf(const P2pBody& body) { return Read(body, body.peer); }
Call CallOf(const CollApiBody& body) { return Read(body, body.root); }
Call CallOf(const P2pApiBody& body) { return Read(body, -1); }

}  // namespace gpurec::nccl
