#pragma once

#include <map>
#include <string>

#include "read/files/capture/capture.h"
#include "read/files/parse/database.h"

namespace gpurec::imports {

// Makes collectives of the ranges that NCCL puts round its calls. Their payloads say which group
// and how many bytes, if the export has them.
// Ownership: borrows `capture`.
class NcclRanges {
 public:
  NcclRanges(Database& database, Capture& capture);

  // `payload` is a range's binaryData. All ranges must be surveyed before any is taken, since those
  // that make and end a communicator tell its size.
  void Survey(ProcessId process, std::string_view payload);

  void Take(const Record& range, std::string_view name, std::string_view payload);

 private:
  struct Values {
    std::optional<uint64_t> group, bytes, peer, size, member;
  };
  using Value = std::optional<uint64_t> Values::*;
  struct Field {
    Value value = nullptr;
    uint64_t offset = 0;
    size_t bytes = 0;
  };

  static Value ValueCalled(std::string_view name);
  Values Decode(std::string_view payload) const;

  Capture& capture_;
  std::multimap<std::pair<uint64_t, uint64_t>, Field> fields_;  // By domain and schema.
  std::map<std::pair<ProcessId, uint64_t>, Values> communicators_;
};

}  // namespace gpurec::imports
