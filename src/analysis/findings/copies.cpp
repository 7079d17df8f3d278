#include <fmt/format.h>

#include "analysis/findings/checks.h"
#include "analysis/findings/wording.h"
#include "base/quantity.h"

namespace gpurec::analysis {

Finding Copying(const DeviceSummary& device) {
  const Entry pageable = device.steady.Sum(Charge::kPageable);
  const Entry blocked = device.steady.Sum(Charge::kCopyCall);
  Entry sum = pageable.total >= blocked.total ? pageable : blocked;
  if (sum.count == 0) return {};
  sum.total = pageable.total + blocked.total;
  std::string text;
  if (pageable.count > 0) {
    text = fmt::format("{} of pageable memory ran with nothing else for {}",
                       Counted(pageable.count, "copy", "copies"), FormatDuration(pageable.total));
  }
  if (blocked.count > 0) {
    text += fmt::format("{}the GPU was idle for {} while the host was blocked in {}",
                        text.empty() ? "" : ", and ", FormatDuration(blocked.total),
                        Short(blocked.bucket->name));
  }
  return FindingFor(
      pageable.count > 0 ? "pageable_copies" : "blocking_copies", sum, text,
      "copy from pinned memory without blocking (pin_memory=True, non_blocking=True), "
      "on a stream of its own; join small copies");
}

}  // namespace gpurec::analysis
