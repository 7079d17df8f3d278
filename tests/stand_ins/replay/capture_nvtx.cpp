// The capture tool's side of NVTX and of its payload extension.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include "stand_ins/replay/capture.h"

namespace replay {
namespace {

using Attributes = const nvtxEventAttributes_t*;
using Payloads = const nvtxPayloadData_t*;
using Text = const char*;
using replay::Show;

// An array, each of whose elements has one pointer to follow.
template <class T, class Function>
std::string ShowEach(const T* array, size_t count, size_t offset, Function show) {
  std::map<size_t, std::string> pointers;
  for (size_t at = 0; at < count; ++at) pointers[(at * sizeof(T)) + offset] = show(array[at]);
  return Show(array, count * sizeof(T), pointers);
}

std::string ShowPayloads(Payloads data, size_t count) {
  return ShowEach(data, count, offsetof(nvtxPayloadData_t, payload),
                  [](auto& one) { return Show(one.payload, one.size); });
}

std::string Show(Attributes event) {
  std::map<size_t, std::string> pointers;
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) {
    pointers[offsetof(nvtxEventAttributes_t, message)] = Show(event->message.ascii);
  }
  if (event->payloadType == NVTX_PAYLOAD_TYPE_EXT) {
    pointers[offsetof(nvtxEventAttributes_t, payload)] = ShowPayloads(
        ToPointer<nvtxPayloadData_t>(event->payload.ullValue), ToWord(event->reserved0));
  }
  return Show(event, sizeof(*event), pointers);
}

// A schema or an enumeration. Its descriptions are left out.
template <class Schema>
Word Register(unsigned id, Word domain, const Schema* schema) {
  using Entry = std::remove_cvref_t<decltype(*schema->entries)>;
  std::vector<Entry> entries(schema->entries, schema->entries + schema->numEntries);
  if constexpr (requires { entries[0].description; }) {
    for (Entry& entry : entries) entry.description = nullptr;
  }
  const Word result = schema->schemaId != 0 ? schema->schemaId : NewHandle();
  const std::string shown = ShowEach(entries.data(), entries.size(), offsetof(Entry, name),
                                     [](const Entry& entry) { return Show(entry.name); });
  Write("nvtx " + Show(Word{kPayloadModule}) + Show(id) + Show(result) + Show(domain) +
        Show(schema, offsetof(Schema, schemaId) + sizeof(Word),
             {{offsetof(Schema, name), Show((schema->fieldMask & 2) != 0 ? schema->name : nullptr)},
              {offsetof(Schema, entries), shown}}));
  return result;
}

Word Log(unsigned module, unsigned id, bool makes_handle, const std::string& arguments) {
  const Word result = makes_handle ? NewHandle() : 0;
  Write("nvtx " + Show(module) + Show(id) + Show(result) + arguments);
  return result;
}

template <unsigned kModule, unsigned kId, bool kMakesHandle, class... Arguments>
void Set(const NvtxExportTableCallbacks& callbacks) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks.GetModuleFunctionTable(static_cast<NvtxCallbackModule>(kModule), &table, &size);
  const auto call = +[](Arguments... arguments) {
    return Log(kModule, kId, kMakesHandle, (std::string() + ... + Show(arguments)));
  };
  *table[kId] = ToPointer<void()>(ToWord(call));
}

template <unsigned kId>
Word WithPayloads(Word domain, Payloads data, size_t count) {
  return Log(kPayloadModule, kId, kId == NVTX3EXT_CBID_nvtxRangeStartPayload,
             Show(domain) + ShowPayloads(data, count) + Show(count));
}

}  // namespace
}  // namespace replay

using namespace replay;

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto& all = *static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
#define SET(module, call, ...) \
  Set<NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, __VA_ARGS__>(all)
  SET(CORE, MarkEx, false, Attributes);
  SET(CORE, MarkA, false, Text);
  SET(CORE, RangeStartEx, true, Attributes);
  SET(CORE, RangeStartA, true, Text);
  SET(CORE, RangeEnd, false, Word);
  SET(CORE, RangePushEx, false, Attributes);
  SET(CORE, RangePushA, false, Text);
  SET(CORE, RangePop, false);
  SET(CORE2, DomainMarkEx, false, Word, Attributes);
  SET(CORE2, DomainRangeStartEx, true, Word, Attributes);
  SET(CORE2, DomainRangeEnd, false, Word, Word);
  SET(CORE2, DomainRangePushEx, false, Word, Attributes);
  SET(CORE2, DomainRangePop, false, Word);
  SET(CORE2, DomainRegisterStringA, true, Word, Text);
  SET(CORE2, DomainCreateA, true, Text);
  return 1;
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    nvtxExtModuleInfo_t* module) {
  if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID) return 0;
  Write("extension " + Show(module->nvtxVer) + Show(module->compatId));
  const auto set = [&](size_t id, auto* function) {
    module->segments->functionSlots[id] = reinterpret_cast<intptr_t>(function);
  };
  set(
      NVTX3EXT_CBID_nvtxPayloadSchemaRegister, +[](Word domain, const nvtxPayloadSchemaAttr_t* it) {
        return Register(NVTX3EXT_CBID_nvtxPayloadSchemaRegister, domain, it);
      });
  set(
      NVTX3EXT_CBID_nvtxPayloadEnumRegister, +[](Word domain, const nvtxPayloadEnumAttr_t* it) {
        return Register(NVTX3EXT_CBID_nvtxPayloadEnumRegister, domain, it);
      });
#define SET_PAYLOAD(call) set(NVTX3EXT_CBID_##call, WithPayloads<NVTX3EXT_CBID_##call>)
  SET_PAYLOAD(nvtxMarkPayload);
  SET_PAYLOAD(nvtxRangePushPayload);
  SET_PAYLOAD(nvtxRangePopPayload);
  SET_PAYLOAD(nvtxRangeStartPayload);
  set(
      NVTX3EXT_CBID_nvtxRangeEndPayload, +[](Word domain, Word range, Payloads data, size_t count) {
        Log(kPayloadModule, NVTX3EXT_CBID_nvtxRangeEndPayload, false,
            Show(domain) + Show(range) + ShowPayloads(data, count) + Show(count));
      });
  return 1;
}
