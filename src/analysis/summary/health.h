#pragma once

#include <string>
#include <vector>

#include "read/model/catalog.h"

// How far a trace can be trusted.
namespace gpurec::analysis {

// Empty if it is.
std::string WhyNotWhole(const model::Run& run);

// Every trace is whole, and every process ended its stream in good order.
bool IsComplete(const model::Catalog& catalog);

uint64_t CountLost(const model::Catalog& catalog);

// "12 events lost, 2 processes not recorded". Empty if nothing was counted.
std::string DescribeLosses(const model::Catalog& catalog);

// The same, or else what is known of gaps that have no count. "nothing lost" only if there are
// none.
std::string DescribeWholeness(const model::Catalog& catalog);

// What the recording said, and what is wrong with the files. Each text comes once.
std::vector<std::string> GatherNotes(const model::Catalog& catalog);

// The same, and how much was lost, for an output that has no place for either.
std::vector<std::string> Caveats(const model::Catalog& catalog);

// For traces that hold no GPU work: the cause and the remedy.
std::string WhyEmpty(const model::Catalog& catalog);

}  // namespace gpurec::analysis
