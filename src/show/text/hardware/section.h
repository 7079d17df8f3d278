#pragma once

#include <functional>
#include <span>

#include "show/text/summary_page.h"

// How near the hardware's limits the work runs.
namespace gpurec::report {

// For the summary: the families of kernels, each device's use, and the kernels if metrics or FLOPs
// were recorded.
void AddHardware(const analysis::Summary& summary, SummaryPage& page);

// What its metrics and its FLOPs come to, as far as they are known.
std::vector<std::string> UtilizationLines(const analysis::DeviceSummary& row);

// Names all the rows of a table, for a page that is as narrow as it must be.
using RowNames = std::function<std::vector<std::string>(const SummaryPage& page)>;

// A table of the figures that any of the rows has. Only kernels have their occupancy in it.
void AddReach(const analysis::Summary& summary, std::span<const analysis::Share> rows,
              analysis::Grouping by, const RowNames& names, SummaryPage& page);

}  // namespace gpurec::report
