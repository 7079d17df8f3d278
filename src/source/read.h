#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "model/catalog.h"

namespace gpurec::source {

struct ReadOptions {
  // If set, rows wholly outside these times may be left out. They count from the first run's start.
  std::optional<Duration> from;
  std::optional<Duration> to;

  std::function<void(uint64_t bytes_read, uint64_t bytes_in_all)> progress;
};

// Reads traces, and folders of them, onto one clock: the large tables go to `consumer` and the
// small ones are returned. A run that is named twice is read once. Throws Error.
model::Catalog ReadTraces(std::span<const std::string> paths, model::Consumer& consumer,
                          const ReadOptions& options = {});

}  // namespace gpurec::source
