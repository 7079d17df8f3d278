#pragma once

#include "record/ring/directory.h"

namespace gpurec::ring {

// Room for one new ring on one file system. The promise is made before the budget is looked at, so
// processes that start together see each other, and those of this user's other runs.
// Ownership: borrows the budget, and takes the promise back unless it is kept.
class Placement {
 public:
  enum class Where : uint8_t { kDirectory, kOverflow };

  Placement(const RingDirectory& directory, Where where);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

  // The ring has been made, and the promise ends when it is removed.
  void Keep() { kept_ = true; }

  // Whether the ring is about as large as was asked, and can grow to that whatever the others do.
  bool is_roomy() const { return hindrance_ == 0; }

  // The errno of why not.
  int hindrance() const { return hindrance_; }

  Where where() const { return where_; }
  Budget& budget() const { return budget_; }
  size_t bytes() const { return static_cast<size_t>(bytes_); }

  // How much of the budget the run may take, given the other runs.
  int64_t ceiling() const { return ceiling_; }

 private:
  Where where_;
  Budget& budget_;
  int64_t bytes_ = 0;
  int64_t ceiling_ = 0;
  int hindrance_ = 0;
  bool kept_ = false;
};

}  // namespace gpurec::ring
