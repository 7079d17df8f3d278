#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace gpurec::cuda {

// Finds the message in the structs that a program passes to NVTX's payload extension.
// Threads: any. May throw std::bad_alloc.
class PayloadSchemas {
 public:
  // At most one is set.
  struct Message {
    std::string_view text;  // Valid for as long as the payloads are.
    nvtxStringHandle_t registered = nullptr;
  };

  // The schema's id, or 0 past the limit on their number.
  uint64_t Add(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t& attributes);

  // Where no message can be read, a schema's name stands in for it.
  Message MessageIn(nvtxDomainHandle_t domain, std::span<const nvtxPayloadData_t> payloads);

 private:
  struct Schema {
    std::string name;
    std::optional<nvtxPayloadSchemaEntry_t> message;
  };

  std::mutex mutex_;
  // None is ever changed or removed.
  std::map<std::pair<nvtxDomainHandle_t, uint64_t>, Schema> schemas_;
};

}  // namespace gpurec::cuda
