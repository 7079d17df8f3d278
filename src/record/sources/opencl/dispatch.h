#pragma once

#include <CL/cl_layer.h>

#include <cstring>
#include <optional>
#include <span>
#include <string>

namespace gpurec::opencl {

// The layer below us, or the driver. Set once, before any other call.
inline constinit cl_icd_dispatch next{};

// Each replaces its share of the entries in a copy of `next`.
void InterceptQueues(cl_icd_dispatch& table);
void InterceptCommands(cl_icd_dispatch& table);
void InterceptMemory(cl_icd_dispatch& table);
void InterceptCommandBuffers(cl_icd_dispatch& table);

// Asks one of the clGet*Info functions for a value of fixed size.
template <class T, class Getter, class Handle>
std::optional<T> Ask(Getter getter, Handle handle, cl_uint what) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers.
  if (getter(handle, what, sizeof(T), static_cast<void*>(&value), nullptr) != CL_SUCCESS) {
    return std::nullopt;
  }
  return value;
}

// The same for text. `text` is left empty on failure.
template <class Getter, class Handle>
void AskText(std::string& text, Getter getter, Handle handle, cl_uint what) {
  size_t size = 0;
  text.clear();
  if (getter(handle, what, 0, nullptr, &size) != CL_SUCCESS) return;
  text.resize(size);
  const bool ok = getter(handle, what, size, text.data(), nullptr) == CL_SUCCESS;
  text.resize(ok ? std::strlen(text.c_str()) : 0);
}

// Answers a clGet*Info call as a driver would.
inline cl_int Answer(std::span<const std::byte> answer, size_t size, void* value,
                     size_t* size_out) {
  if (value != nullptr && size < answer.size()) return CL_INVALID_VALUE;
  if (value != nullptr && !answer.empty()) std::memcpy(value, answer.data(), answer.size());
  if (size_out != nullptr) *size_out = answer.size();
  return CL_SUCCESS;
}

}  // namespace gpurec::opencl
