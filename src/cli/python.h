#pragma once

#include <map>
#include <string>

#include "show/request/input.h"

namespace gpurec::cli {

// Becomes the Python package of this install, for a verb whose libraries are Python's. `values` and
// the input reach python/gpurec/_verbs.py, which says and returns all that the verb does. Throws
// Error if there is no Python.
[[noreturn]] void HandToPython(const std::string& verb, std::map<std::string, std::string> values,
                               const report::Input& input);

}  // namespace gpurec::cli
