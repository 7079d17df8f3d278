#pragma once

#include "base/json_writer.h"
#include "read/model/collective_rows.h"

namespace gpurec::chrome {

// What Kineto would say of a kernel's collectives. It has room for one, so several are summed up.
class CommArguments {
 public:
  explicit CommArguments(const model::Collective& first) : seat_(first.seat), call_(first.call) {}

  void Add(const model::CommCall& call);
  void Write(JsonWriter& json) const;

 private:
  model::Seat seat_;
  model::CommCall call_;
};

}  // namespace gpurec::chrome
