#pragma once

#include <span>
#include <string>

namespace gpurec::launch {

// "train.%p.gpurec" for `python train.py`.
std::string DefaultOutputPattern(std::span<const std::string> command);

// Fills in %h (host), %r (rank), %p (pid) and %%. Throws Error for any other.
std::string ExpandOutputPattern(const std::string& pattern);

}  // namespace gpurec::launch
