#pragma once

#include <cupti.h>

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "base/mapping.h"
#include "base/units.h"

namespace gpurec::cuda {

// The memory that CUPTI writes its records into. Buffers are zeroed and reused off the program's
// threads, which so pay for neither a memset nor a page fault.
// Threads: any may Lend and TakeBack, under a short lock. One thread does the rest.
class Buffers {
 public:
  static constexpr size_t kBufferBytes = kMiB;

  struct Buffer {
    Mapping memory;
    uint64_t round = 0;              // The number of Surveys before it was lent.
    CUpti_Activity* read = nullptr;  // The last record taken from it.
    std::optional<size_t> filled;    // Set once CUPTI has given it back; read it through Survey.
  };

  struct Loan {
    Buffer* buffer;
    std::optional<size_t> filled;
    bool overdue;  // A whole round has passed, so its flush found unfinished work in it.
  };

  // Empty if there is no memory, in which case CUPTI drops records and counts them.
  std::span<uint8_t> Lend() noexcept;
  void TakeBack(const uint8_t* memory, size_t filled) noexcept;

  // Every buffer that is out or has come back, the oldest first.
  std::vector<Loan> Survey();
  void Recycle(const Loan& loan);

  // Any thread may ask whether all that was lent up to some round has been recycled.
  uint64_t round();
  bool IsDoneWith(uint64_t round);

 private:
  // CUPTI keeps a buffer for as long as anything in it is unfinished. Only touched pages count.
  static constexpr size_t kMaxLent = 8192;
  static constexpr size_t kMaxSpare = 16;

  std::mutex mutex_;
  std::list<Buffer> lent_;
  std::list<Buffer> spare_;
  uint64_t round_ = 0;
};

}  // namespace gpurec::cuda
