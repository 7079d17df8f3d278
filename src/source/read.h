#pragma once

#include <span>
#include <string>

#include "model/catalog.h"

namespace gpurec::source {

// Reads traces, and folders of them, onto one clock: the large tables go to `consumer` and the
// small ones are returned. A run that is named twice is read once. Throws Error.
model::Catalog ReadTraces(std::span<const std::string> paths, model::Consumer& consumer);

}  // namespace gpurec::source
