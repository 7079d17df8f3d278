#pragma once

#include <cstdint>
#include <optional>

#include "trace/event/collective_events.h"

namespace gpurec::model {

struct Path;

// What one call of a framework's operator has to do, by the shapes and types of its inputs.
struct OperatorCost {
  uint64_t flops = 0;        // In products, convolutions and attention, as PyTorch counts them.
  uint64_t other_flops = 0;  // A rough count of any other operator's arithmetic.
  uint64_t bytes = 0;        // Each input read and each result written once. 0 if unknown.
  event::DataType type{};    // Of its first operand.
  uint8_t parts = 1;         // How many products of equal size it consists of.
  bool causal = false;       // Half of the `flops` are masked, and need not be done.
};

// The part of such a call that one kernel is taken to have done. The parts of a call add up to it.
struct CostShare {
  static constexpr uint32_t kWhole = uint32_t{1} << 31;

  // 0 if there is no cost.
  uint64_t Of(uint64_t OperatorCost::* amount) const {
    if (cost == nullptr) return 0;
    const __uint128_t whole = cost->*amount;
    return static_cast<uint64_t>((whole * end / kWhole) - (whole * begin / kWhole));
  }

  const OperatorCost* cost = nullptr;
  uint32_t begin = 0;
  uint32_t end = 0;
};

// Of the work that is launched with just these zones open. Nothing if it is not known.
std::optional<OperatorCost> CostOf(const Path& zones);

}  // namespace gpurec::model
