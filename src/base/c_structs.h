#pragma once

#include <gpurec/core.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.h"

// What the C ABIs of both libraries are made with.
namespace gpurec::c_abi {

// An Error with the status that the caller gets for it.
class Failure : public Error {
 public:
  Failure(gpurec_status status, const std::string& text) : Error(text), status_(status) {}

  gpurec_status status() const { return status_; }

 private:
  gpurec_status status_;
};

// A copy of a caller's struct, which may be from an older or a newer header. Throws Failure.
template <class Struct>
Struct Load(const Struct* given) {
  if (given == nullptr || given->size <= sizeof(given->size)) {
    throw Failure(GPUREC_ERROR_ARGUMENT,
                  "a struct is null or has no size; set it up with GPUREC_INIT");
  }
  Struct copy{};
  std::memcpy(&copy, given, std::min(given->size, sizeof(copy)));
  return copy;
}

// Writes as much of `value` as the caller's struct has room for. Throws Failure.
template <class Struct>
void Store(Struct value, Struct* given) {
  value.size = Load(given).size;
  std::memcpy(given, &value, std::min(value.size, sizeof(value)));
}

}  // namespace gpurec::c_abi
