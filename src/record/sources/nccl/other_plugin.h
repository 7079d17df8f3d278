#pragma once

#include <atomic>
#include <string>

#include "record/sources/nccl/api.h"

namespace gpurec::nccl {

// The plugin that NCCL would have loaded if it had not been for ours. It gets the events that it
// asks for, with its own handles, and no others.
// Ownership: its library is never closed.
// Threads: any.
class OtherPlugin {
 public:
  // Looks where NCCL would. There may be none.
  OtherPlugin();

  explicit operator bool() const { return library_ != nullptr; }
  const std::string& name() const { return name_; }

  // Null if it lacks that version.
  const Table* TableOf(int version) const;

  // What it is given in place of NCCL's own. It may change that at any time.
  int* mask_address() { return &mask_; }
  int mask() { return std::atomic_ref(mask_).load(std::memory_order_relaxed); }

  // NCCL also sends the events that those in a mask have for parents.
  bool Wants(uint64_t type);

 private:
  bool Open(const std::string& name, int flags);

  void* library_ = nullptr;
  std::string name_;
  int mask_ = 0;
};

// The highest version that a plugin is looked into for.
constexpr int kLastVersion = 16;

}  // namespace gpurec::nccl
