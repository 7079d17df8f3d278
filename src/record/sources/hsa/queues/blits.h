#pragma once

#include <optional>

#include "record/sources/hsa/queues/transfers.h"

namespace gpurec::hsa {

// HIP fills memory, and makes some copies, with two kernels of its own. This reads from their
// arguments what they move. Those differ by release, so they are believed only where they agree
// with each other, and the dispatch otherwise stays a kernel.
// Threads: any.
class Blits {
 public:
  explicit Blits(recorder::Recorder& recorder)
      : copy_(recorder.Intern("__amd_rocclr_copyBuffer")),
        fill_(recorder.Intern("__amd_rocclr_fillBufferAligned")) {}

  std::optional<Transfers::Request> Read(event::NameId kernel, const void* arguments) const {
    if (kernel == event::NameId::kNone || arguments == nullptr) return std::nullopt;
    if (kernel == copy_) return ReadCopy(arguments);
    return kernel == fill_ ? ReadFill(arguments) : std::nullopt;
  }

 private:
  static std::optional<Transfers::Request> ReadCopy(const void* arguments);
  static std::optional<Transfers::Request> ReadFill(const void* arguments);

  event::NameId copy_;
  event::NameId fill_;
};

}  // namespace gpurec::hsa
