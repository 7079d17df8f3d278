#pragma once

#include <cstddef>

namespace gpurec::report {

struct TextLimits {
  size_t rows = 0;   // In each table.
  size_t width = 0;  // Names are shortened to fit.
};

}  // namespace gpurec::report
