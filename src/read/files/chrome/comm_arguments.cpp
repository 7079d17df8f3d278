#include "read/files/chrome/comm_arguments.h"

#include "read/files/capture/capture.h"
#include "read/files/parse/decimal.h"
#include "trace/event/communication.h"

namespace gpurec::imports {

std::string* CommArguments::TextFor(std::string_view key) {
  if (key == "Collective name") return &function_;
  if (key == "dtype") return &datatype_;
  if (key == "Process Group Name") return &group_;
  return key == "Process Group Ranks" ? &ranks_ : nullptr;
}

std::optional<int64_t>* CommArguments::NumberFor(std::string_view key) {
  if (key == "In msg nelems") return &input_;
  if (key == "Out msg nelems") return &output_;
  if (key == "Group size") return &size_;
  if (key == "Group rank") return &member_;  // Only our own exports have these two.
  if (key == "Group peer") return &peer_;
  return key == "Dst Rank" || key == "Src Rank" ? &job_peer_ : nullptr;
}

bool CommArguments::Read(Json& json, std::string_view key) {
  if (std::string* text = TextFor(key)) {
    text->clear();
    if (json.Peek() == '[') {
      json.Spell(*text);
    } else {
      *text = json.Text();
    }
  } else if (std::optional<int64_t>* number = NumberFor(key)) {
    *number = json.Whole();
  } else {
    return false;
  }
  return is_set_ = true;
}

uint32_t CommArguments::NumberIn(Dictionary& dictionary, std::string_view kernel) const {
  const bool has_group = !group_.empty() || ranks_.size() > std::string_view("[]").size();
  if (function_.empty() && !has_group) return 0;
  CommShape shape{.group = has_group ? Mix(HashOf(group_), HashOf(ranks_)) | 1 : 0,
                  .group_size = Narrow(size_),
                  .ranks = dictionary.Name(ranks_, Dictionary::Worth::kDetail),
                  .member = member_ >= 0 ? event::ToMaybe(member_) : event::Maybe::kUnknown,
                  .peer = peer_ >= 0 ? event::ToMaybe(peer_) : event::Maybe::kUnknown,
                  .function = event::CommFunctionIn(function_),
                  .datatype = event::FindDataType(&event::DataTypeFacts::in_pytorch, datatype_)};
  if (job_peer_ >= 0) {
    shape.peer = event::ToMaybe(job_peer_);
    shape.peer_is_of_job = 1;
  }
  // A group of calls is only called "coalesced".
  if (shape.function == event::CommFunction::kUnknown)
    shape.function = event::CommFunctionIn(kernel);
  const bool receives = shape.function == event::CommFunction::kRecv && input_.value_or(0) == 0;
  const std::optional<int64_t> count = receives ? output_ : input_;
  const uint8_t each = event::FactsOf(shape.datatype).bytes;
  // The kernel of such a group has no elements of its own.
  if (count <= 0 || each == 0 || __builtin_mul_overflow(count.value_or(0), each, &shape.bytes)) {
    shape.bytes = 0;
    shape.flags = event::Collective::kUnsized;
  }
  return dictionary.CommShapeNumber(shape);
}

}  // namespace gpurec::imports
