#include "show/reader/arrow.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cerrno>
#include <memory>

#include "show/reader/boundary.h"

namespace gpurec::reader {
namespace {

using model::ColumnType;

// What an ArrowSchema or an ArrowArray points to. A consumer may move a child out of its parent, so
// each has its own.
template <class Node, class Content>
struct Owned {
  Owned(Content held, size_t count) : content(std::move(held)), children(count) {
    for (Node& child : children) pointers.push_back(&child);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    for (Node& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }

  // Fills in what the two kinds of node have in common.
  static void Attach(std::unique_ptr<Owned> owned, Node& node) {
    node.n_children = std::ssize(owned->children);
    node.children = owned->pointers.data();
    node.private_data = owned.release();
    node.release = [](Node* released) {
      delete static_cast<Owned*>(released->private_data);
      released->release = nullptr;
    };
  }

  Content content;
  std::vector<Node> children;
  std::vector<Node*> pointers;
  std::array<const void*, 3> buffers{};
};

const char* FormatOf(ColumnType type) {
  if (type == ColumnType::kText) return "u";
  return type == ColumnType::kReal ? "g" : "l";
}

int64_t BitsOf(const model::Value& value, ColumnType type) {
  if (const auto* real = std::get_if<double>(&value)) return std::bit_cast<int64_t>(*real);
  const auto* integer = std::get_if<int64_t>(&value);
  if (integer == nullptr) return 0;
  return type == ColumnType::kReal ? std::bit_cast<int64_t>(static_cast<double>(*integer))
                                   : *integer;
}

struct Stream {
  static Stream& Of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }

  // A consumer may ask for the error on another thread.
  int Try(const std::function<void()>& work) noexcept {
    if (Answer(work) == GPUREC_OK) return 0;
    Answer([this] { error = gpurec_reader_error(); });
    return EIO;
  }

  std::vector<Field> fields;
  NextBatch next;
  std::string error;
};

}  // namespace

Batch::Batch(std::span<const Field> fields) {
  for (const Field& field : fields) columns_.push_back({.type = field.type});
}

void Batch::Add(const model::Value& value) {
  Column& column = columns_[next_column_];
  if (rows_ % 8 == 0) column.valid.push_back(0);
  if (std::holds_alternative<model::Null>(value)) {
    ++column.nulls;
  } else {
    column.valid.back() |= static_cast<uint8_t>(1U << (rows_ % 8));
  }
  if (column.type == ColumnType::kText) {
    AddText(column, value);
  } else {
    column.numbers.push_back(BitsOf(value, column.type));
  }
  bytes_ += sizeof(int64_t);
  if (++next_column_ < columns_.size()) return;
  next_column_ = 0;
  ++rows_;
}

void Batch::AddText(Column& column, const model::Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) column.text += *text;
  if (const auto* integer = std::get_if<int64_t>(&value)) column.text += std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) column.text += fmt::to_string(*real);
  if (column.text.size() > INT32_MAX) throw Error("a value is too long for Arrow; select less");
  bytes_ += column.text.size() - static_cast<size_t>(column.offsets.back());
  column.offsets.push_back(static_cast<int32_t>(column.text.size()));
}

void Batch::MoveTo(ArrowArray& out) && {
  using Held = Owned<ArrowArray, Column>;
  const auto length = static_cast<int64_t>(rows_);
  auto whole = std::make_unique<Held>(Column(), columns_.size());
  for (size_t index = 0; index < columns_.size(); ++index) {
    auto held = std::make_unique<Held>(std::move(columns_[index]), 0);
    const Column& column = held->content;
    const bool is_text = column.type == ColumnType::kText;
    held->buffers = {column.valid.data(), column.numbers.data(), column.text.data()};
    if (is_text) held->buffers[1] = column.offsets.data();
    ArrowArray& child = whole->children[index];
    child = {.length = length,
             .null_count = column.nulls,
             .n_buffers = is_text ? 3 : 2,
             .buffers = held->buffers.data()};
    Held::Attach(std::move(held), child);
  }
  out = {.length = length, .n_buffers = 1, .buffers = whole->buffers.data()};
  Held::Attach(std::move(whole), out);
}

void ExportSchema(std::span<const Field> fields, ArrowSchema& out) {
  using Held = Owned<ArrowSchema, std::string>;
  auto whole = std::make_unique<Held>("", fields.size());
  for (size_t index = 0; index < fields.size(); ++index) {
    auto held = std::make_unique<Held>(fields[index].name, 0);
    ArrowSchema& child = whole->children[index];
    child = {.format = FormatOf(fields[index].type),
             .name = held->content.c_str(),
             .flags = ARROW_FLAG_NULLABLE};
    Held::Attach(std::move(held), child);
  }
  out = {.format = "+s", .name = ""};
  Held::Attach(std::move(whole), out);
}

void ExportStream(std::vector<Field> fields, NextBatch next, ArrowArrayStream& out) {
  out.private_data = new Stream{.fields = std::move(fields), .next = std::move(next)};
  out.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    return Stream::Of(self).Try([&] { ExportSchema(Stream::Of(self).fields, *schema); });
  };
  out.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    *array = {};
    return Stream::Of(self).Try([&] {
      if (std::optional<Batch> batch = Stream::Of(self).next()) std::move(*batch).MoveTo(*array);
    });
  };
  out.get_last_error = [](ArrowArrayStream* self) { return Stream::Of(self).error.c_str(); };
  out.release = [](ArrowArrayStream* self) {
    delete &Stream::Of(self);
    self->release = nullptr;
  };
}

}  // namespace gpurec::reader
