#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec::imports {

enum class Harm : uint8_t {
  kMended,   // All was read.
  kLeftOut,  // Something is not in the tables, or is in doubt.
  kDamaged,  // Events are missing, so the trace is not complete.
};

// One way in which a file can be untidy.
struct Flaw {
  Harm harm;
  std::string_view text;
};

// What the user is told about one file.
// Threads: one at a time.
class Remarks {
 public:
  struct Remark {
    Harm harm;
    std::string text;
    uint64_t count = 0;  // 0 if it is not a thing to count.
  };

  void Count(const Flaw& flaw, uint64_t times = 1) { Find(flaw.harm, flaw.text).count += times; }
  void Say(Harm harm, std::string_view text) { Find(harm, text); }
  void Add(const Remarks& others);

  const std::vector<Remark>& all() const { return all_; }
  bool damaged() const;

 private:
  Remark& Find(Harm harm, std::string_view text);

  std::vector<Remark> all_;
};

}  // namespace gpurec::imports
