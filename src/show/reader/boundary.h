#pragma once

#include <gpurec/reader.h>

#include <functional>
#include <span>
#include <string>

#include "base/c_structs.h"
#include "show/request/input.h"
#include "show/request/summary.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C ABI names it.
struct gpurec_trace {
  gpurec::report::Input input;  // Prepared. Each call reads through a copy.
};

// What every function of the reader's C ABI does on its way in and out.
namespace gpurec::reader {

using c_abi::Load;

// Runs `work`, and turns what it throws into a status and this thread's error.
gpurec_status Answer(const std::function<void()>& work) noexcept;

// Whether the caller on this thread has asked us to give up.
bool IsCancelled() noexcept;

// Throws UsageError for null.
template <class T>
T& Given(T* pointer) {
  if (pointer == nullptr) throw UsageError("an argument is null");
  return *pointer;
}

inline std::string OrEmpty(const char* text) { return text != nullptr ? text : ""; }

// Gives the caller a copy.
void HandOver(std::span<const std::byte> bytes, gpurec_bytes* out);
void HandOver(std::string_view text, gpurec_bytes* out);
void HandOverCaveats(const model::Catalog& catalog, gpurec_bytes* out);

// Not yet prepared.
report::Input InputFrom(const gpurec_trace_options* options);

report::SummaryRequest RequestFrom(const gpurec_print_options* given);

}  // namespace gpurec::reader
