#include <sys/resource.h>

#include "record/sources/usage/entry.h"

namespace gpurec::usage {
namespace {

sources::Verdict Check(const sources::Trial& /*trial*/) {
  using enum sources::Verdict::Status;
  if (rusage used{}; getrusage(RUSAGE_SELF, &used) == 0) return {kOk, "through getrusage"};
  return {kProblem, "getrusage is refused; allow it in the sandbox"};
}

}  // namespace

constinit const sources::Setup setup{.topic = "usage", .check = Check};

}  // namespace gpurec::usage
