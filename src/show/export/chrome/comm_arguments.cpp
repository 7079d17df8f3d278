#include "show/export/chrome/comm_arguments.h"

#include <fmt/format.h>

#include "base/text.h"
#include "read/model/enum_names.h"
#include "trace/event/communication.h"

namespace gpurec::chrome {

void CommArguments::Add(const model::CommCall& call) {
  if (call.function != call_.function || call.peer != call_.peer) call_ = {};
  if (call.datatype != call_.datatype) call_.datatype = {};
  call_.bytes =
      call_.bytes && call.bytes ? std::optional(*call_.bytes + *call.bytes) : std::nullopt;
}

void CommArguments::Write(JsonWriter& json) const {
  const std::string function = Lower(std::string(model::ToString(call_.function)));
  json.Field("Collective name", function.empty() ? "coalesced" : function);
  if (seat_.group != 0) json.Field("Process Group Name", fmt::format("{:x}", seat_.group));
  if (seat_.size != 0) json.Field("Group size", seat_.size);
  if (const auto member = event::ValueOf(seat_.member)) json.Field("Group rank", *member);
  if (const auto peer = event::ValueOf(call_.peer)) json.Field("Group peer", *peer);
  if (!call_.bytes) return;
  const bool is_typed = event::FactsOf(call_.datatype).bytes != 0;
  const auto& type = event::FactsOf(is_typed ? call_.datatype : event::DataType::kUint8);
  json.Field("dtype", type.in_pytorch).Field("In msg nelems", *call_.bytes / type.bytes);
}

}  // namespace gpurec::chrome
