#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/zones/cutter.h"
#include "read/model/answer_rows.h"
#include "read/model/catalog.h"

namespace gpurec::folded {

enum class Role : uint8_t { kZone, kOwnFrame, kLibraryFrame, kModule, kOperator };

struct Stack {
  // The outermost first: the user's zones, frames, the module, "backward" for a forward line's
  // backward pass, operators, and last the kernel, copy, fill or zone on a stream.
  std::vector<std::string_view> frames;
  std::vector<Role> roles;  // Of all but the last, unless that is a zone.
  Duration gpu_time{};
};

// Adds up the time of GPU work by where it came from, for a flame graph.
// Threads: one at a time.
class Stacks final : public model::Consumer {
 public:
  void OnRows(model::Batch batch) override;
  void OnSettled(Time time) override { zones_.Settle(time); }

  // For a graph of idle time, in place of rows. The last frame is then the cause.
  void Add(const model::IdlePart& part);

  // Sorted, and each once. Their text belongs to this object.
  std::vector<Stack> Finish();

 private:
  struct Total {
    std::string_view name;
    model::Origin origin;
    bool is_zone = false;
    Duration gpu_time{};
    double timed = 0;      // How many operations that is,
    double set_aside = 0;  // and how many more were sampled with false times.
  };

  void AddPiece(const analysis::ZonePiece& piece);
  Total& TotalOf(std::string_view name, const model::Origin& origin);
  Stack StackOf(const Total& total);
  std::string_view TextOf(const model::Path& path);

  // By where the name is, the stack, the zones, the folded module and the pass.
  std::map<std::tuple<uintptr_t, model::Id, model::Id, const model::Name*, model::Phase>, Total>
      totals_;
  std::map<model::Id, std::string> texts_;  // By path.
  analysis::ZoneCutter zones_{{.on_piece = [this](const auto& piece) { AddPiece(piece); }}};
};

// "frame;frame;kernel 1234\n", in nanoseconds.
std::string LineOf(const Stack& stack);

}  // namespace gpurec::folded
