#pragma once

#include <optional>
#include <string>

#include "read/files/capture/dictionary.h"
#include "read/files/parse/json.h"

namespace gpurec::imports {

// What PyTorch says of a collective in the args of its kernel.
class CommArguments {
 public:
  void Clear() {
    if (is_set_) *this = {};
  }

  // Takes the next value of `json` if `key` is one of them.
  bool Read(Json& json, std::string_view key);

  // The number of the CommShape of a kernel with that name, or 0 if it has none of them.
  uint32_t NumberIn(Dictionary& dictionary, std::string_view kernel) const;

 private:
  std::string* TextFor(std::string_view key);
  std::optional<int64_t>* NumberFor(std::string_view key);

  bool is_set_ = false;
  std::string function_;
  std::string datatype_;
  std::string group_;
  std::string ranks_;
  std::optional<int64_t> input_, output_, size_, member_, peer_, job_peer_;
};

}  // namespace gpurec::imports
