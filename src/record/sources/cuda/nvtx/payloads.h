#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "record/recorder/annotations.h"
#include "record/sources/cuda/nvtx/payload_numbers.h"

namespace gpurec::cuda {

// Finds the message and the numbers in the structs that a program passes to NVTX's payload
// extension. Threads: any. May throw std::bad_alloc.
class PayloadSchemas {
 public:
  // At most one is set.
  struct Message {
    std::string_view text;  // Valid for as long as the payloads are.
    nvtxStringHandle_t registered = nullptr;
  };

  explicit PayloadSchemas(recorder::Annotations& annotations) : annotations_(annotations) {}

  // The schema's id, or 0 past the limit on their number.
  uint64_t Add(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t& attributes);

  // Where no message can be read, a schema's name stands in for it.
  Message MessageIn(nvtxDomainHandle_t domain, std::span<const nvtxPayloadData_t> payloads);

  // Each as a value of the counter with its entry's name.
  void RecordNumbers(nvtxDomainHandle_t domain, std::span<const nvtxPayloadData_t> payloads);

 private:
  struct Schema {
    std::string name;
    std::optional<nvtxPayloadSchemaEntry_t> message;
    std::vector<std::pair<event::SiteId, PayloadNumber>> numbers;
  };

  const Schema* Find(nvtxDomainHandle_t domain, uint64_t id);

  recorder::Annotations& annotations_;
  std::mutex mutex_;
  // None is ever changed or removed.
  std::map<std::pair<nvtxDomainHandle_t, uint64_t>, Schema> schemas_;
};

}  // namespace gpurec::cuda
