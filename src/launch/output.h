#pragma once

#include <span>
#include <string>

#include "base/file.h"

namespace gpurec::launch {

// "train.%p.gpurec" for `python train.py`.
std::string DefaultOutputPattern(std::span<const std::string> command);

// Fills in %h (host), %r (rank), %p (pid) and %%. Throws Error for any other.
std::string ExpandOutputPattern(const std::string& pattern);

// An empty file for the trace. Throws SystemError if none can be had there, and a plain Error if
// one is in the way.
File CreateOutput(const std::string& path, bool force);

}  // namespace gpurec::launch
