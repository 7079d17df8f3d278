#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace gpurec {

// A failure that the user can act on. Its text names the thing, the numbers and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An Error in how something was asked for, and not in what it was given to read.
class UsageError : public Error {
 public:
  using Error::Error;
};

// An Error from a system call, which keeps its errno.
class SystemError : public Error {
 public:
  // Reads "cannot <action>: <what errno means>".
  SystemError(std::string_view action, int code);

  int code() const { return code_; }

 private:
  int code_;
};

std::string ErrnoText(int code);

}  // namespace gpurec
