#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace gpurec::cuda::stamps {

// Lends stretches of a fixed range of words, the lowest first.
// Ownership: must outlive its leases.
// Threads: any. May throw std::bad_alloc.
class Arena {
 public:
  // A stretch, which goes back when the last copy of its Lease is destroyed.
  struct Stretch {
    size_t first = 0;
    size_t count = 0;
  };
  using Lease = std::shared_ptr<const Stretch>;

  explicit Arena(size_t words) : free_{{0, words}} {}

  // Null if there is no room.
  Lease Lend(size_t count);

 private:
  void TakeBack(Stretch stretch);

  std::mutex mutex_;
  std::map<size_t, size_t> free_;  // From the first word of each stretch to its end.
};

}  // namespace gpurec::cuda::stamps
