#include "reader/shelf.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "format/compression.h"

namespace gpurec::reader {
namespace {

// Each value is a field of one protobuf message.
enum Tag : uint8_t { kNull = 1, kInteger, kReal, kText };

}  // namespace

Shelf::Place Shelf::Put(const Batch& batch) {
  std::string message;
  protozero::pbf_writer writer(message);
  batch.ForEachValue([&](const model::Value& value) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      writer.add_sint64(kInteger, *integer);
    } else if (const auto* real = std::get_if<double>(&value)) {
      writer.add_double(kReal, *real);
    } else if (const auto* text = std::get_if<std::string_view>(&value)) {
      writer.add_string(kText, text->data(), text->size());
    } else {
      writer.add_bool(kNull, false);
    }
  });
  const Bytes packed =
      format::Compress({reinterpret_cast<const uint8_t*>(message.data()), message.size()}, {});
  return {file_.Append(packed), packed.size()};
}

void Shelf::Fetch(Place place, Batch& batch) const {
  Bytes packed(place.bytes);
  file_.Read(place.offset, packed);
  Bytes message;
  format::Expand(packed, message);
  for (protozero::pbf_reader reader(reinterpret_cast<const char*>(message.data()), message.size());
       reader.next();) {
    switch (reader.tag()) {
      case kInteger: batch.Add(reader.get_sint64()); break;
      case kReal: batch.Add(reader.get_double()); break;
      case kText: {
        const protozero::data_view text = reader.get_view();
        batch.Add(std::string_view(text.data(), text.size()));
        break;
      }
      default: reader.skip(); batch.Add(model::Null());
    }
  }
}

}  // namespace gpurec::reader
