#include "read/files/nsys/nccl_ranges.h"

#include <cstring>

#include "read/files/parse/decimal.h"
#include "trace/event/communication.h"

namespace gpurec::imports {
namespace {

constexpr size_t kMaxFields = 4096;
constexpr size_t kMaxCommunicators = size_t{1} << 16;

constexpr Flaw kNoPayload{Harm::kMended,
                          "NCCL's calls have no groups or bytes; for those, export the report with "
                          "--include-blobs=true"};

// What comes before the struct in binaryData.
struct BlobHead {
  uint64_t domain;
  uint64_t schema;
  uint64_t bytes;
  uint64_t unused;
};

// Of the types of NVTX that NCCL uses: int, uint64_t and size_t. 0 for any other.
size_t SizeOfType(std::optional<int64_t> type) {
  if (type == 5) return sizeof(int32_t);
  return type == 18 || type == 22 ? sizeof(uint64_t) : 0;
}

// Only the names of calls: "ncclCommSplit" and "nccl:all_reduce", which is PyTorch's, are none.
event::CommFunction FunctionOfRange(std::string_view name) {
  if (!name.starts_with("nccl")) return {};
  const event::CommFunction function = event::CommFunctionIn(name);
  const auto index = static_cast<size_t>(function);
  return index > 0 && name.size() == 4 + event::kCommFunctionNames[index - 1].size()
             ? function
             : event::CommFunction();
}

}  // namespace

NcclRanges::Value NcclRanges::ValueCalled(std::string_view name) {
  if (name == "NCCL communicator ID") return &Values::group;
  if (name == "Message size [bytes]" || name == "Bytes") return &Values::bytes;
  if (name == "Peer rank" || name == "Root") return &Values::peer;
  if (name == "No. of ranks") return &Values::size;
  return name == "Rank" ? &Values::member : nullptr;
}

NcclRanges::NcclRanges(Database& database, Capture& capture) : capture_(capture) {
  database.Scan("NVTX_PAYLOAD_SCHEMA_ENTRIES", {"domainId", "schemaId", "type", "name", "offset"},
                [&](const Database::Row& row) {
                  const Field field{ValueCalled(row.Text(3)), Unsigned(row.Whole(4)),
                                    SizeOfType(row.Whole(2))};
                  const std::pair schema(Unsigned(row.Whole(0)), Unsigned(row.Whole(1)));
                  const auto [first, last] = fields_.equal_range(schema);
                  // Each process lists them anew.
                  const bool is_known = std::any_of(first, last, [&](const auto& each) {
                    return each.second.value == field.value;
                  });
                  if (field.value != nullptr && field.bytes != 0 && !is_known &&
                      fields_.size() < kMaxFields) {
                    fields_.emplace(schema, field);
                  }
                });
}

NcclRanges::Values NcclRanges::Decode(std::string_view payload) const {
  Values values;
  BlobHead head{};
  if (payload.size() < sizeof(head)) return values;
  std::memcpy(&head, payload.data(), sizeof(head));
  const std::string_view body = payload.substr(sizeof(head), head.bytes);
  for (auto [at, last] = fields_.equal_range({head.domain, head.schema}); at != last; ++at) {
    const Field& field = at->second;
    if (field.offset > body.size() || body.size() - field.offset < field.bytes) continue;
    std::memcpy(&(values.*field.value).emplace(0), &body[field.offset], field.bytes);
  }
  return values;
}

void NcclRanges::Survey(ProcessId process, std::string_view payload) {
  if (communicators_.size() == kMaxCommunicators) return;
  const Values values = Decode(payload);
  if (!values.group || !values.size) return;
  const auto [known, is_new] = communicators_.try_emplace({process, *values.group}, values);
  if (known->second.member != values.member) known->second.member.reset();  // It has several GPUs.
}

void NcclRanges::Take(const Record& range, std::string_view name, std::string_view payload) {
  const event::CommFunction function = FunctionOfRange(name);
  if (function == event::CommFunction::kUnknown) return;
  const Values values = Decode(payload);
  if (!values.bytes) capture_.remarks.Count(kNoPayload);
  CommShape shape{.group = values.group.value_or(0),
                  .bytes = values.bytes.value_or(0),
                  .peer = event::ToMaybe(values.peer),
                  .flags = event::Collective::kByRange,
                  .function = function};
  if (!values.bytes) shape.flags |= event::Collective::kUnsized;
  if (function == event::CommFunction::kReduceScatter || function == event::CommFunction::kAllToAll)
    shape.flags |= event::Collective::kShare;
  const auto made = communicators_.find({capture_[range.thread].process, shape.group});
  if (made != communicators_.end()) {
    shape.group_size = Narrow(static_cast<int64_t>(made->second.size.value_or(0)));
    shape.member = event::ToMaybe(made->second.member);
  }
  if (const uint32_t number = capture_.dictionary.CommShapeNumber(shape)) {
    capture_.Add(
        {.start = range.start, .thread = range.thread, .extra = number, .kind = Kind::kCollective});
  }
}

}  // namespace gpurec::imports
