#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"
#include "trace/event/collective_events.h"

// What libraries of collectives call their functions, their types and their kernels.
namespace gpurec::event {

// By their values, from 1.
constexpr auto kCommFunctionNames = std::to_array<std::string_view>(
    {"AllReduce", "AllGather", "ReduceScatter", "AllToAll", "Barrier", "Broadcast", "Reduce",
     "Gather", "Scatter", "Send", "Recv"});

// The function that a name of NCCL's or PyTorch's stands for, such as "ncclAllGather",
// "_allgather_base" or "all_to_allv". It is the first in the list above that the name holds.
inline CommFunction CommFunctionIn(std::string_view name) {
  std::string letters = Lower(std::string(name));
  std::erase(letters, '_');
  if (letters.find("sendrecv") != std::string::npos) return CommFunction::kUnknown;
  for (uint8_t value = 0; const std::string_view word : kCommFunctionNames) {
    ++value;
    if (letters.find(Lower(std::string(word))) != std::string::npos) return CommFunction{value};
  }
  return CommFunction::kUnknown;
}

struct DataTypeFacts {
  std::string_view name;  // Ours, which is NCCL's in lower case and without its prefix.
  std::string_view in_pytorch;
  uint8_t bytes = 0;
  std::string_view in_cpp;  // As torch.profiler spells the type of an operator's input.
};

// By their values.
constexpr auto kDataTypes = std::to_array<DataTypeFacts>({
    {},
    {"bool", "Bool", 1, "bool"},
    {"int8", "Char", 1, "signed char"},
    {"uint8", "Byte", 1, "unsigned char"},
    {"int16", "Short", 2, "short int"},
    {"int32", "Int", 4, "int"},
    {"uint32", "UInt32", 4, "unsigned int"},
    {"int64", "Long", 8, "long int"},
    {"uint64", "UInt64", 8, "long unsigned int"},
    {"float8e4m3", "Float8_e4m3fn", 1, "c10::Float8_e4m3fn"},
    {"float8e5m2", "Float8_e5m2", 1, "c10::Float8_e5m2"},
    {"float16", "Half", 2, "c10::Half"},
    {"bfloat16", "BFloat16", 2, "c10::BFloat16"},
    {"float32", "Float", 4, "float"},
    {"float64", "Double", 8, "double"},
    {"complex64", "ComplexFloat", 8, "c10::complex<float>"},
    {"complex128", "ComplexDouble", 16, "c10::complex<double>"},
});

constexpr const DataTypeFacts& FactsOf(DataType type) {
  const auto index = static_cast<size_t>(type);
  return kDataTypes[index < kDataTypes.size() ? index : 0];
}

constexpr DataType FindDataType(std::string_view DataTypeFacts::* column, std::string_view name) {
  const auto* found = std::ranges::find(kDataTypes, name, column);
  return static_cast<DataType>(found != kDataTypes.end() ? found - kDataTypes.begin() : 0);
}

// Whether a kernel of this name moves data between GPUs, and so waits for kernels on others.
inline bool Communicates(std::string_view kernel) {
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"nccl", "rccl", "msccl", "nvshmem", "rocshmem", "cross_device_reduce", "quickreduce",
       "multimem_", "symmetricmemory", "deep_ep"});
  constexpr auto kFunctions = std::to_array<std::string_view>(
      {"allreduce", "all_reduce", "allgather", "all_gather", "reducescatter", "reduce_scatter",
       "alltoall", "all_to_all"});
  const auto has = [&](std::string_view word) { return ContainsInAnyCase(kernel, word); };
  if (has("get_dispatch_layout")) return false;  // DeepEP's, which only counts tokens.
  // Inductor names a kernel of its own after all the operators round it.
  return std::ranges::any_of(kLibraries, has) ||
         (!kernel.starts_with("triton_") && std::ranges::any_of(kFunctions, has));
}

}  // namespace gpurec::event
