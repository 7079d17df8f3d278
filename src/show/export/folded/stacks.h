#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "read/model/catalog.h"

namespace gpurec::folded {

struct Stack {
  // The outermost first: the user's zones, frames, operators, and last the kernel, copy or fill.
  std::vector<std::string_view> frames;
  size_t zones = 0;  // How many of those are zones.
  Duration gpu_time{};
};

// Adds up the time of GPU work by where it came from, for a flame graph.
// Threads: one at a time.
class Stacks final : public model::Consumer {
 public:
  void OnRows(model::Batch batch) override;

  // Sorted, and each once. Their text belongs to this object.
  std::vector<Stack> Finish();

 private:
  struct Total {
    const model::Name* name = nullptr;
    model::Origin origin;
    Duration gpu_time{};
    double timed = 0;      // How many operations that is,
    double set_aside = 0;  // and how many more were sampled with false times.
  };

  std::string_view TextOf(const model::Path& path);

  std::map<std::tuple<size_t, model::Id, model::Id>, Total> totals_;
  std::map<model::Id, std::string> texts_;  // By path.
};

// "frame;frame;kernel 1234\n", in nanoseconds.
std::string LineOf(const Stack& stack);

}  // namespace gpurec::folded
