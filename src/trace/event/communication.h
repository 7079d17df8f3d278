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
};

// By their values.
constexpr auto kDataTypes = std::to_array<DataTypeFacts>({{},
                                                          {"bool", "Bool", 1},
                                                          {"int8", "Char", 1},
                                                          {"uint8", "Byte", 1},
                                                          {"int16", "Short", 2},
                                                          {"int32", "Int", 4},
                                                          {"uint32", "UInt32", 4},
                                                          {"int64", "Long", 8},
                                                          {"uint64", "UInt64", 8},
                                                          {"float8e4m3", "Float8_e4m3fn", 1},
                                                          {"float8e5m2", "Float8_e5m2", 1},
                                                          {"float16", "Half", 2},
                                                          {"bfloat16", "BFloat16", 2},
                                                          {"float32", "Float", 4},
                                                          {"float64", "Double", 8},
                                                          {"complex64", "ComplexFloat", 8},
                                                          {"complex128", "ComplexDouble", 16}});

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
