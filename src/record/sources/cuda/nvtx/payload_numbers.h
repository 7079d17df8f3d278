#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <optional>
#include <span>
#include <vector>

// The numbers in NVTX's payloads. One that a double cannot hold exactly is left out.
namespace gpurec::cuda {

// The one that an event may carry with no schema.
std::optional<double> PlainNumberIn(const nvtxEventAttributes_t& attributes);

struct PayloadNumber {
  const char* name = nullptr;  // Valid for as long as the schema's entries are.
  size_t offset = 0;
  size_t bytes = 0;
  std::optional<double> (*read)(const void* field) = nullptr;

  std::optional<double> In(const nvtxPayloadData_t& payload) const;
};

// The entries that have a name and one number, and whose place is certain.
std::vector<PayloadNumber> FindNumbers(const nvtxPayloadSchemaAttr_t& attributes,
                                       std::span<const nvtxPayloadSchemaEntry_t> entries);

}  // namespace gpurec::cuda
