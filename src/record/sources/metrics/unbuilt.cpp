// Takes the place of the samplers in a build without NVIDIA's headers.

#include "base/error.h"
#include "record/sources/interface/setup.h"
#include "record/sources/metrics/sampler.h"

namespace gpurec::metrics {

std::unique_ptr<Sampler> OpenCounters(const Target& /*target*/) {
  throw Error(sources::UnbuiltNote("cuda"));
}

std::unique_ptr<Sampler> OpenGpm(const Target& target) { return OpenCounters(target); }

}  // namespace gpurec::metrics
