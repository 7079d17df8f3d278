#include "base/error.h"

#include <system_error>

namespace gpurec {

SystemError::SystemError(std::string_view action, int code)
    : Error("cannot " + std::string(action) + ": " + ErrnoText(code)), code_(code) {}

std::string ErrnoText(int code) { return std::generic_category().message(code); }

}  // namespace gpurec
