#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "record/sources/torch/symbols.h"

namespace gpurec::torch {

struct Operation;  // An at::RecordFunction.

// An at::RecordFunction that PyTorch builds in memory of ours, so that we can see how this release
// lays one out. It is never started, so no observer hears of it.
// Threads: the one that made it.
class BlankOperation {
 public:
  // Must have been true before one is made.
  static bool Prepare(const LoadedObject& bindings) {
    return Bind(bindings, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE", construct) &&
           Bind(bindings, "_ZN2at14RecordFunctionD1Ev", destroy);
  }

  explicit BlankOperation(uint8_t scope) {
    words_.fill(kUnwritten);
    construct(words_.data(), scope);
  }
  BlankOperation(const BlankOperation&) = delete;
  BlankOperation& operator=(const BlankOperation&) = delete;
  ~BlankOperation() { destroy(words_.data()); }

  std::span<uintptr_t> words() { return words_; }
  const Operation* operation() const { return reinterpret_cast<const Operation*>(words_.data()); }

 private:
  static constexpr uintptr_t kUnwritten = 0x5a5a'5a5a'5a5a'5a5a;

  static inline void (*construct)(void* room, uint8_t scope) = nullptr;
  static inline void (*destroy)(void* room) = nullptr;

  alignas(64) std::array<uintptr_t, 512> words_{};  // Several times what any release has needed.
};

}  // namespace gpurec::torch
