#pragma once

#include <span>
#include <string>

#include "analysis/counters/counters.h"

// The forms in which `gpurec counters` prints.
namespace gpurec::report {

struct CountersStyle {
  size_t rows = SIZE_MAX;
  size_t width = 0;
  std::string file;  // Only the files whose paths contain this.
  std::string from;  // Sources that were below this folder
  std::string to;    // are now below this one.

  bool Shows(const std::string& path) const { return path.find(file) != std::string::npos; }

  std::string Moved(const std::string& path) const {
    return !from.empty() && path.starts_with(from) ? to + path.substr(from.size()) : path;
  }
};

std::string CountersText(const analysis::Profile& profile, const CountersStyle& style);
std::string AnnotatedSource(const analysis::Profile& profile, const CountersStyle& style);

// These throw Error if the profile lacks what the format needs.
std::string Proftext(const analysis::Profile& profile);
std::string Lcov(const analysis::Profile& profile, const CountersStyle& style);

// An ELF file with nothing but the coverage mapping, for llvm-cov.
std::string MappingObject(const analysis::Profile& profile);

// For a profile that has no lines.
std::string WhyNoLines(const analysis::Profile& profile);

}  // namespace gpurec::report
