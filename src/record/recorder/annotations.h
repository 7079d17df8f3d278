#pragma once

#include <cstdint>
#include <string_view>

#include "trace/event/values.h"

namespace gpurec::recorder {

// Ranges, marks and names from a program's own annotations, such as NVTX, ROCTx or a framework's
// operators. Ranges become zones. An end with no begin is counted.
// Ownership: the Recorder's.
// Threads: any. Nothing throws. Push, Pop, Mark and a Site that the thread has seen take no lock.
class Annotations {
 public:
  // Ranges of one nest end in the reverse order of their pushes. Any number but 0 names one.
  using Nest = uintptr_t;

  Annotations(const Annotations&) = delete;
  Annotations& operator=(const Annotations&) = delete;

  virtual event::SiteId Site(std::string_view name, std::string_view detail) noexcept = 0;

  // Each returns how many of the nest's ranges lie outside this one, or -1 if there is none.
  virtual int Push(event::SiteId site, Nest nest) noexcept = 0;
  virtual int Pop(Nest nest) noexcept = 0;

  // A range that need not nest, and that any thread may end. Never 0.
  virtual uint64_t Start(event::SiteId site) noexcept = 0;
  virtual void End(uint64_t range) noexcept = 0;

  virtual void Mark(event::SiteId site) noexcept = 0;
  virtual void Value(event::SiteId site, double value) noexcept = 0;
  virtual void NameThread(uint32_t thread, std::string_view name) noexcept = 0;
  virtual void NameStream(event::StreamId stream, std::string_view name) noexcept = 0;

 protected:
  Annotations() = default;
  ~Annotations() = default;
};

}  // namespace gpurec::recorder
