#pragma once

#include <string>

#include "analysis/memory/caching.h"
#include "analysis/memory/owners.h"
#include "read/model/sdk_rows.h"

// How reports on memory and endings name things.
namespace gpurec::report {

// "train.py:42 in step", with the file's path from the current folder if it lies below it.
std::string PlaceText(const model::Path* place);

// " at train.py:42 in step, in zone decode". Empty if nothing is known.
std::string OriginText(const model::Origin& origin);

// "rank 3", or "process 4711".
// Its place, and the module in which it allocated the most: "train.py:9 in step, 40% in
// layers.*.mlp".
std::string OwnerText(const analysis::Owner& owner);

// "sleeping at train.py:9 in save".
std::string StandingText(const model::HostSample& sample);

std::string ProcessText(const model::Process& process);

std::string DeviceText(const model::Device* device);

std::string PoolText(const model::Pool& pool);

// For a pool that `cached` has: why its origins are not its holders, and how to learn those.
std::string WhoHolds(const model::Pool& pool, const analysis::CachedPools& cached);

}  // namespace gpurec::report
