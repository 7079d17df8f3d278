#pragma once

#include "base/error.h"

namespace gpurec::imports {

// The file is in no format that we read, so in a folder it is passed over. The text is empty, or
// goes after the file's name to say what it is and how to get a trace from it.
class NotATrace : public Error {
 public:
  explicit NotATrace(const std::string& advice = "") : Error(advice) {}
};

}  // namespace gpurec::imports
