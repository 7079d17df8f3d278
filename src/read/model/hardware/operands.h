#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "read/model/rows.h"
#include "trace/event/collective_events.h"

namespace gpurec::model {

// One input of an operator.
struct Operand {
  // These are real numbers, since a damaged file may hold any sizes.
  double Elements() const;
  double Bytes() const;  // 0 if its type is not known.

  std::vector<double> shape;  // Empty for all but a tensor with dimensions.
  event::DataType type{};
  std::vector<double> numbers;  // If it is a number or a list of them, and that was recorded.
};

// Empty unless the site is an operator's that has its shapes.
std::vector<Operand> OperandsOf(const Site& site);

}  // namespace gpurec::model
