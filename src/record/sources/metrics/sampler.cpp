#include "record/sources/metrics/sampler.h"

#include "base/error.h"

namespace gpurec::metrics {

Opened OpenBest(const Target& target) {
  std::string cause;
  try {
    return {.sampler = OpenCounters(target)};
  } catch (const Error& error) {
    cause = error.what();
  }
  try {
    return {OpenGpm(target), cause};
  } catch (const Error&) {
    return {nullptr, cause};
  }
}

}  // namespace gpurec::metrics
