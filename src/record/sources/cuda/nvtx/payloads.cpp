#include "record/sources/cuda/nvtx/payloads.h"

#include <algorithm>
#include <cstring>

namespace gpurec::cuda {
namespace {

constexpr size_t kMaxSchemas = 4096;

bool IsNarrowText(uint64_t type) {
  return type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING || type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
}

std::span<const nvtxPayloadSchemaEntry_t> EntriesOf(const nvtxPayloadSchemaAttr_t& attributes) {
  if ((attributes.fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) == 0 ||
      attributes.entries == nullptr || attributes.type > NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC) {
    return {};
  }
  const bool counted = (attributes.fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) != 0 &&
                       attributes.numEntries != 0;
  size_t count = 0;
  while ((!counted || count < attributes.numEntries) &&
         attributes.entries[count].type != NVTX_PAYLOAD_ENTRY_TYPE_INVALID) {
    ++count;
  }
  return {attributes.entries, count};
}

std::optional<nvtxPayloadSchemaEntry_t> MessageEntry(
    std::span<const nvtxPayloadSchemaEntry_t> entries) {
  for (const nvtxPayloadSchemaEntry_t& entry : entries) {
    // Without an offset, a later entry's place depends on the layout of all before it.
    const bool placed = &entry == entries.data() || entry.offset != 0;
    if (placed && (entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) != 0) return entry;
  }
  return std::nullopt;
}

std::string_view TextWithin(const char* text, size_t bytes) {
  return text != nullptr ? std::string_view(text, strnlen(text, std::min<size_t>(bytes, INT32_MAX)))
                         : std::string_view();
}

PayloadSchemas::Message ReadMessage(const nvtxPayloadSchemaEntry_t& entry,
                                    const nvtxPayloadData_t& payload) {
  constexpr uint64_t kOfForm = 0xff;  // The flags that say where the value is, and if an array.
  if (payload.payload == nullptr || entry.offset >= payload.size) return {};
  const char* field = static_cast<const char*>(payload.payload) + entry.offset;
  const size_t room = payload.size - entry.offset;
  const uint64_t form = entry.flags & kOfForm;
  const uint64_t length = entry.arrayOrUnionDetail;
  const bool text = IsNarrowText(entry.type);

  if (text && length != 0 && (form == 0 || form == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE)) {
    return {.text = TextWithin(field, std::min<size_t>(room, length))};
  }
  if (text && length == 0 && form == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED) {
    return {.text = TextWithin(field, room)};
  }
  void* pointer = nullptr;
  if (length != 0 || room < sizeof(pointer)) return {};
  std::memcpy(static_cast<void*>(&pointer), field, sizeof(pointer));
  if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE && form == 0) {
    return {.registered = static_cast<nvtxStringHandle_t>(pointer)};
  }
  // Only this flag makes it certain that the bytes are an address, and not the text itself.
  if (text && (form & ~uint64_t{NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED}) ==
                  NVTX_PAYLOAD_ENTRY_FLAG_POINTER) {
    return {.text = TextWithin(static_cast<const char*>(pointer), SIZE_MAX)};
  }
  return {};
}

}  // namespace

uint64_t PayloadSchemas::Add(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t& attributes) {
  const bool named = (attributes.fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME) != 0;
  const bool has_id = (attributes.fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) != 0 &&
                      attributes.schemaId != 0;
  Schema schema{.name = named && attributes.name != nullptr ? attributes.name : "",
                .message = MessageEntry(EntriesOf(attributes))};
  for (const PayloadNumber& number : FindNumbers(attributes, EntriesOf(attributes)))
    schema.numbers.emplace_back(annotations_.Site(number.name, ""), number);
  const std::scoped_lock lock(mutex_);
  if (schemas_.size() == kMaxSchemas) return 0;
  const uint64_t id =
      has_id ? attributes.schemaId : NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + schemas_.size();
  schemas_.try_emplace({domain, id}, std::move(schema));
  return id;
}

const PayloadSchemas::Schema* PayloadSchemas::Find(nvtxDomainHandle_t domain, uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = schemas_.find({domain, id});
  return found != schemas_.end() ? &found->second : nullptr;
}

void PayloadSchemas::RecordNumbers(nvtxDomainHandle_t domain,
                                   std::span<const nvtxPayloadData_t> payloads) {
  for (const nvtxPayloadData_t& payload : payloads) {
    const Schema* schema = Find(domain, payload.schemaId);
    if (schema == nullptr) continue;
    for (const auto& [site, number] : schema->numbers) {
      if (const std::optional<double> value = number.In(payload)) annotations_.Value(site, *value);
    }
  }
}

PayloadSchemas::Message PayloadSchemas::MessageIn(nvtxDomainHandle_t domain,
                                                  std::span<const nvtxPayloadData_t> payloads) {
  std::string_view stand_in;
  for (const nvtxPayloadData_t& payload : payloads) {
    if (IsNarrowText(payload.schemaId) && stand_in.empty()) {
      stand_in = TextWithin(static_cast<const char*>(payload.payload), payload.size);
    }
    const Schema* schema = Find(domain, payload.schemaId);
    if (schema == nullptr) continue;
    const Message message = schema->message ? ReadMessage(*schema->message, payload) : Message();
    if (message.registered != nullptr || !message.text.empty()) return message;
    if (stand_in.empty()) stand_in = schema->name;
  }
  return {.text = stand_in};
}

}  // namespace gpurec::cuda
