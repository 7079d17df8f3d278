#pragma once

#include <span>
#include <string>

namespace gpurec::launch {

// "train.%p.gpurec" for `python train.py`.
std::string DefaultOutputPattern(std::span<const std::string> command);

// Fills in %h (host), %r (rank), %p (pid) and %%. Throws Error, which names `flag`, for any other.
std::string ExpandPattern(const std::string& flag, const std::string& pattern);

}  // namespace gpurec::launch
