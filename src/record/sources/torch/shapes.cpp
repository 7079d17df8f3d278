// PyTorch's own inputSizes() will not do. It throws for nested and symbolic tensors, and calls into
// Python for some subclasses.

#include "record/sources/torch/shapes.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>

#include "record/recorder/guest.h"
#include "record/recorder/process_recorder.h"

namespace gpurec::torch {
namespace {

struct TensorImpl {
  const void* const* methods;
};

// A c10::IValue.
struct TorchValue {
  static constexpr uint32_t kNone = 0;
  static constexpr uint32_t kTensor = 1;

  const TensorImpl* tensor;
  uint32_t tag;
};

template <class Item>
struct ArrayRef {
  const Item* items;
  size_t count;
};

size_t (*count_inputs)(const Operation*) = nullptr;
bool (*is_subclass)(const TensorImpl* const& tensor) = nullptr;
constinit const TensorImpl* undefined_tensor = nullptr;

// A plain tensor's sym_sizes_custom(). A symbolic size is a negative number in the result.
ArrayRef<int64_t> (*plain_sizes)(const TensorImpl*) = nullptr;

constinit size_t inputs_word = 0;  // In an at::RecordFunction.

// A method that a kind of tensor overrides if it has its own idea of sizes.
struct SizesMethod {
  const char* symbol;
  const void* plain = nullptr;
  size_t index = 0;
};
constinit std::array<SizesMethod, 2> sizes_methods{
    {{.symbol = "_ZNK3c1010TensorImpl12sizes_customEv"},
     {.symbol = "_ZNK3c1010TensorImpl16sym_sizes_customEv"}}};

bool FindSizesMethods(const LoadedObject& bindings) {
  constexpr size_t kHeaderWords = 2;
  constexpr size_t kMaxMethods = 64;
  const void* const* table = nullptr;
  if (!Bind(bindings, "_ZTVN3c1010TensorImplE", table)) return false;
  const std::span methods(table + kHeaderWords, kMaxMethods);
  for (SizesMethod& method : sizes_methods) {
    if (!Bind(bindings, method.symbol, method.plain)) return false;
    method.index = static_cast<size_t>(std::ranges::find(methods, method.plain) - methods.begin());
    if (method.index == kMaxMethods) return false;
  }
  return Bind(bindings, sizes_methods.back().symbol, plain_sizes);
}

// They follow the sequence number, which starts as -1.
bool FindInputs() {
  constexpr std::array<uintptr_t, 3> kAtFirst{UINTPTR_MAX, 0, 0};
  constexpr size_t kAnyCount = 37;
  BlankOperation blank(0);
  const auto found = std::ranges::search(blank.words(), kAtFirst);
  if (found.empty()) return false;
  inputs_word = static_cast<size_t>(found.begin() - blank.words().begin()) + 1;
  found.back() = kAnyCount;
  const bool agrees = count_inputs(blank.operation()) == kAnyCount;
  found.back() = 0;
  return agrees;
}

// To PyTorch, only an undefined tensor is the same as None without being None.
bool ValuesAreAsDeclared(const LoadedObject& bindings) {
  bool (*is_same)(const TorchValue&, const TorchValue&) = nullptr;
  return Bind(bindings, "_ZNK3c106IValue2isERKS0_", is_same) &&
         is_same({.tensor = undefined_tensor, .tag = TorchValue::kTensor},
                 {.tensor = nullptr, .tag = TorchValue::kNone});
}

std::optional<std::span<const int64_t>> ShapeOf(const TorchValue& value) {
  if (value.tag != TorchValue::kTensor || value.tensor == undefined_tensor) {
    return std::span<const int64_t>();
  }
  for (const SizesMethod& method : sizes_methods) {
    if (value.tensor->methods[method.index] != method.plain) return std::nullopt;
  }
  if (is_subclass(value.tensor)) return std::nullopt;
  const ArrayRef<int64_t> sizes = plain_sizes(value.tensor);
  const std::span shape(sizes.items, sizes.count);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) return std::nullopt;
  return shape;
}

// The flag that asks for inputs is the one part of the callback that a BlankOperation cannot check.
[[gnu::noinline]] void NoteMissingInputs() noexcept {
  static constinit std::atomic<bool> noted = false;
  if (noted.exchange(true)) return;
  Guarded(ProcessRecorder::Get(), [] { NoteUnknown("its operators have no shapes"); });
}

}  // namespace

bool LearnShapes(const LoadedObject& bindings) {
  return Bind(bindings, "_ZNK2at14RecordFunction10num_inputsEv", count_inputs) &&
         Bind(bindings, "_ZN2at4impl19tensor_has_dispatchERKNS_6TensorE", is_subclass) &&
         Bind(bindings, "_ZN3c1019UndefinedTensorImpl10_singletonE", undefined_tensor) &&
         FindSizesMethods(bindings) && FindInputs() && ValuesAreAsDeclared(bindings);
}

std::string_view SpellShapes(const Operation& operation, std::span<char> room) {
  constexpr size_t kMaxCharsOfASize = 24;
  ArrayRef<TorchValue> inputs{};
  std::memcpy(&inputs, reinterpret_cast<const uintptr_t*>(&operation) + inputs_word,
              sizeof(inputs));
  if (inputs.count == 0) {
    if (count_inputs(&operation) != 0) NoteMissingInputs();
    return {};
  }

  char* next = room.data();
  char* const end = next + room.size();
  const auto put = [&](std::string_view text) { next = std::ranges::copy(text, next).out; };
  for (const TorchValue& input : std::span(inputs.items, inputs.count)) {
    const std::optional<std::span<const int64_t>> shape = ShapeOf(input);
    if (!shape || (shape->size() + 1) * kMaxCharsOfASize > static_cast<size_t>(end - next)) {
      return {};
    }
    put(next == room.data() ? "[[" : ", [");
    for (const int64_t& size : *shape) {
      if (&size != shape->data()) put(", ");
      next = std::to_chars(next, end, size).ptr;
    }
    put("]");
  }
  put("]");
  return {room.data(), next};
}

}  // namespace gpurec::torch
