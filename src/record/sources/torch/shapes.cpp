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

  int64_t number() const { return reinterpret_cast<intptr_t>(tensor); }

  const TensorImpl* tensor;  // Or whatever else it holds.
  uint32_t tag;
};

// A c10::detail::ListImpl.
struct TorchList {
  const void* methods;
  uint64_t references;
  const TorchValue* begin;
  const TorchValue* end;
};

// By c10::ScalarType, whose numbers are part of PyTorch's stable interface.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"uint8",   "int8",     "int16",      "int32",      "int64",      "float16",   "float32",
     "float64", "",         "complex64",  "complex128", "bool",       "",          "",
     "",        "bfloat16", "",           "",           "",           "",          "",
     "",        "",         "float8e5m2", "float8e4m3", "float8e5m2", "float8e4m3"});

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

// Null in a release that lacks any of them.
int32_t (*get_type)(const TensorImpl* const& tensor, int32_t* type) = nullptr;
std::array<bool (*)(const TorchValue*), 3> is_list_of_numbers{};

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

void FindTypes(const LoadedObject& bindings) {
  if (Bind(bindings, "_ZNK3c106IValue9isIntListEv", is_list_of_numbers[0]) &&
      Bind(bindings, "_ZNK3c106IValue12isSymIntListEv", is_list_of_numbers[1]) &&
      Bind(bindings, "_ZNK3c106IValue10isBoolListEv", is_list_of_numbers[2])) {
    Bind(bindings, "aoti_torch_get_dtype", get_type);
  }
}

std::span<const TorchValue> InputsOf(const Operation& operation) {
  ArrayRef<TorchValue> inputs{};
  std::memcpy(&inputs, reinterpret_cast<const uintptr_t*>(&operation) + inputs_word,
              sizeof(inputs));
  return {inputs.items, inputs.count};
}

std::string_view TypeOf(const TorchValue& value) {
  int32_t type = -1;
  if (value.tensor != undefined_tensor) get_type(value.tensor, &type);
  const auto index = static_cast<size_t>(type);
  return index < kTypeNames.size() ? kTypeNames[index] : "";
}

// Writes it if it is a whole number, a truth value or a short list of those, and returns the end.
// The bits of a pointer or a real number are far larger than any that is wanted.
char* SpellNumbers(const TorchValue& value, char* next, char* end) {
  constexpr int64_t kLargest = 1 << 16;
  constexpr ptrdiff_t kLongestList = 3;
  const auto is_small = [](const TorchValue& one) {
    return one.number() >= 0 && one.number() < kLargest;
  };
  if (value.tag == TorchValue::kNone) return next;
  if (is_small(value)) return std::to_chars(next, end, value.number()).ptr;
  if (std::ranges::none_of(is_list_of_numbers, [&](auto* is) { return is(&value); })) return next;
  const auto& list = *reinterpret_cast<const TorchList*>(value.tensor);
  if (list.end - list.begin > kLongestList || !std::all_of(list.begin, list.end, is_small))
    return next;
  *next++ = '[';
  for (const TorchValue* item = list.begin; item != list.end; ++item) {
    if (item != list.begin) next = std::ranges::copy(std::string_view(", "), next).out;
    next = std::to_chars(next, end, item->number()).ptr;
  }
  *next++ = ']';
  return next;
}

// The flag that asks for inputs is the one part of the callback that a BlankOperation cannot check.
[[gnu::noinline]] void NoteMissingInputs() noexcept {
  static constinit std::atomic<bool> noted = false;
  if (noted.exchange(true)) return;
  Guarded(ProcessRecorder::Get(), [] { NoteUnknown("its operators have no shapes"); });
}

}  // namespace

bool LearnShapes(const LoadedObject& bindings) {
  FindTypes(bindings);
  return Bind(bindings, "_ZNK2at14RecordFunction10num_inputsEv", count_inputs) &&
         Bind(bindings, "_ZN2at4impl19tensor_has_dispatchERKNS_6TensorE", is_subclass) &&
         Bind(bindings, "_ZN3c1019UndefinedTensorImpl10_singletonE", undefined_tensor) &&
         FindSizesMethods(bindings) && FindInputs() && ValuesAreAsDeclared(bindings);
}

std::string_view SpellShapes(const Operation& operation, std::span<char> room) {
  constexpr size_t kMaxCharsOfASize = 24;
  const std::span<const TorchValue> inputs = InputsOf(operation);
  if (inputs.empty()) {
    if (count_inputs(&operation) != 0) NoteMissingInputs();
    return {};
  }

  char* next = room.data();
  char* const end = next + room.size();
  const auto put = [&](std::string_view text) { next = std::ranges::copy(text, next).out; };
  for (const TorchValue& input : inputs) {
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

// Other operators' numbers, such as an index, would make a site of every call.
std::string_view SpellArguments(const Operation& operation, std::string_view name,
                                std::span<char> room) {
  constexpr size_t kMaxCharsOfAnInput = 32;
  const std::span<const TorchValue> inputs = InputsOf(operation);
  if (get_type == nullptr || inputs.size() * kMaxCharsOfAnInput > room.size()) return {};
  const bool has_numbers = event::Site::KeepsNumbersOf(name);
  char* next = room.data();
  for (const TorchValue& input : inputs) {
    if (input.tag == TorchValue::kTensor) {
      next = std::ranges::copy(TypeOf(input), next).out;
    } else if (has_numbers) {
      next = SpellNumbers(input, next, room.data() + room.size());
    }
    *next++ = ';';
  }
  return {room.data(), next};
}

}  // namespace gpurec::torch
