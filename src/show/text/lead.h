#pragma once

#include "show/text/summary_page.h"

// What a summary leads with. Each section is left out if it has nothing to say.
namespace gpurec::report {

// The fault or the want of memory that the program died of.
// "it held 2 requests: a, b"
std::string HeldText(std::span<const std::string_view> requests);

void AddTriggers(const analysis::Summary& summary, const model::Catalog& catalog,
                 SummaryPage& page);
void AddEnding(const analysis::Summary& summary, const model::Catalog& catalog, SummaryPage& page);

void AddSteadyState(const analysis::Summary& summary, SummaryPage& page);
void AddFindings(const analysis::Summary& summary, SummaryPage& page);
void AddStartUp(const analysis::Summary& summary, SummaryPage& page);

// "a step goes from 71.3 ms to 63.6 ms (-11%)"
std::string GoesFrom(std::string_view what, Duration before, Duration after);

}  // namespace gpurec::report
