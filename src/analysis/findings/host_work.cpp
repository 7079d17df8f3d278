#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding HostWork(const DeviceSummary& device) {
  const Entry sum = device.steady.Sum(Charge::kHostGap);
  if (sum.count == 0) return {};
  const model::Name* zone = sum.bucket->name;
  return FindingFor(
      "host_work", sum,
      fmt::format("the GPU waited for work on the host in {} of up to {}{}{}",
                  Counted(sum.count, "gap"), FormatDuration(sum.longest),
                  zone != nullptr ? ", most of all" : "", InZone(zone)),
      "profile the host before that launch; move the work off the launching thread, or launch "
      "ahead of it");
}

}  // namespace gpurec::analysis
