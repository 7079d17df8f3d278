#pragma once

#include <string>

#include "show/view/monitor.h"

namespace gpurec::report {

struct TopFrame {
  view::Snapshot snapshot;
  bool live = false;
  Duration quiet{};  // How long it is since anything came.
  size_t rows = 0;   // In each table.
};

std::string TopText(const TopFrame& frame, const model::Catalog& catalog, size_t width);

// One line.
std::string TopJson(const TopFrame& frame, const model::Catalog& catalog);

}  // namespace gpurec::report
