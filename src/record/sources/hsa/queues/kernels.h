#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "record/recorder/recorder.h"
#include "record/sources/hsa/tables.h"

namespace gpurec::hsa {

// Names the kernel objects that dispatch packets point to. A library may load tens of thousands,
// so a name is read only when its kernel is launched.
// Ownership: borrows `recorder`.
// Threads: any, under a lock. May throw std::bad_alloc.
class Kernels {
 public:
  explicit Kernels(recorder::Recorder& recorder) : recorder_(recorder) {}

  void OnFrozen(hsa_executable_t executable);
  void BeforeDestroy(hsa_executable_t executable);

  event::NameId NameOf(uint64_t kernel_object);

  // Changes whenever an object may have come to mean another kernel. Takes no lock.
  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }

 private:
  struct Kernel {
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
  };

  recorder::Recorder& recorder_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Kernel> kernels_;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace gpurec::hsa
