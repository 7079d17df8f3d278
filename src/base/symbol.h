#pragma once

#include <dlfcn.h>

#include <string>

#include "base/error.h"

namespace gpurec {

// Null if `library` is null, or has no such function.
template <class Function>
Function* FindFunction(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

// Throws Error if the open library has no such function.
inline void* Symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw Error(std::string("it has no function ") + name);
  return address;
}

}  // namespace gpurec

// Declares a member that is bound to `function` in the `library` member above it. The second macro
// lets cuda.h first turn a name into that of its current version.
#define GPUREC_VENDOR_FUNCTION(member, function) GPUREC_VENDOR_FUNCTION_AS(member, function)
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define GPUREC_VENDOR_FUNCTION_AS(member, function) \
  decltype(&function) member =                      \
      reinterpret_cast<decltype(&function)>(::gpurec::Symbol(library, #function))
// NOLINTEND(bugprone-macro-parentheses)
