#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/sources/interface/setup.h"

namespace gpurec::sdk {

// Keeps variables in the process's environment for as long as it lives, so that a runtime which
// starts meanwhile loads its backend. One that the program has changed since is left as it is.
// Threads: one Offer at a time. Other threads may read the environment. Throws std::bad_alloc.
class Offer {
 public:
  explicit Offer(const sources::Variables& variables);
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;
  ~Offer();

 private:
  struct Change {
    std::string name;
    const char* ours = nullptr;  // By address, since ocl-icd cuts its variable up in place.
    std::optional<std::string> before;
  };

  std::vector<Change> changes_;
};

}  // namespace gpurec::sdk
