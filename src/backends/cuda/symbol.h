#pragma once

#include <dlfcn.h>

#include <string>
#include <type_traits>

#include "base/error.h"

namespace gpurec::cuda {

// Looks up a function in an open library, with the type that the vendor's header gives it.
template <class Function>
Function* Symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw Error(std::string("it has no function ") + name);
  return reinterpret_cast<Function*>(address);
}

}  // namespace gpurec::cuda

// Declares a member that is bound to `function` in the `library` member above it. The second macro
// lets cuda.h first turn a name into that of its current version.
#define GPUREC_VENDOR_FUNCTION(member, function) GPUREC_VENDOR_FUNCTION_AS(member, function)
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define GPUREC_VENDOR_FUNCTION_AS(member, function) \
  std::add_pointer_t<decltype(function)> member = Symbol<decltype(function)>(library, #function)
// NOLINTEND(bugprone-macro-parentheses)
