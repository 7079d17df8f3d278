// Feeds the reader. A fuzzer cannot guess checksums or zstd frames, so the input is tried three
// ways: as a file, as the inside of a chunk, and as the numbers in a series of events.

#include "read/model/tables/tables.h"
#include "support/harness.h"
#include "trace/format/compression.h"

namespace gpurec {
namespace {

template <class Rows>
void TouchEveryCell(const Rows& rows) {
  for (const auto& row : rows) {
    for (const auto& column : model::TableOf<typename Rows::value_type>().columns) column.get(row);
  }
}

void Read(const Bytes& chunks) {
  Bytes trace = format::Serialize(format::FileHeader());
  trace.insert(trace.end(), chunks.begin(), chunks.end());
  try {
    const testing::Tables tables = testing::Read(trace);
    std::apply([](const auto&... rows) { (TouchEveryCell(rows), ...); }, tables.large);
    model::ForEachSmallTable(tables.catalog, [](const auto& rows) { TouchEveryCell(rows); });
    for (const analysis::Totals& row : tables.summary.kernels) {
      if (row.name != nullptr) model::ShortName(row.name->text, 20);
    }
  } catch (const Error&) {
    return;  // A refusal is a fine answer.
  }
}

// Takes bytes off the front of `input`, and zeros once it is used up.
template <class Number>
Number Take(ByteView& input) {
  Number number = 0;
  const size_t size = std::min(sizeof(number), input.size());
  std::copy_n(input.begin(), size, reinterpret_cast<uint8_t*>(&number));
  input = input.subspan(size);
  return number;
}

Bytes AsEvents(ByteView input) {
  Bytes chunks;
  format::Encoder encoder;
  std::array<std::string, format::kMaxFields> texts;
  const auto add = [&](auto event) {
    format::ForEachField(event, [&]<class Field>(size_t index, Field& field) {
      if constexpr (format::kCodingOf<Field> == format::Coding::kText) {
        std::string& text = texts.at(index);
        text.resize(Take<uint8_t>(input));
        for (char& c : text) c = Take<char>(input);
        field = text;
      } else {
        const uint64_t small = Take<uint8_t>(input);
        field = format::FromNumber<Field>(small < 200 ? small % 8 : Take<uint64_t>(input));
      }
    });
    encoder.Add(event);
  };
  while (!input.empty()) {
    constexpr auto kTypes = event::All::kTypes;
    const auto choice = static_cast<unsigned>(Take<uint8_t>(input) % (2 * kTypes.size()));
    const bool added = choice < kTypes.size() && event::All::WithType(kTypes[choice], add);
    if (added && !input.empty()) continue;
    const Bytes chunk = format::Serialize(
        encoder.Finish(static_cast<format::ChunkType>(1 + (choice % 3)), choice / 3 % 3));
    chunks.insert(chunks.end(), chunk.begin(), chunk.end());
  }
  return chunks;
}

}  // namespace
}  // namespace gpurec

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpurec;
  Read({data, data + size});
  Read(format::Serialize({.header = {.type = format::ChunkType::kEvents, .process = 1},
                          .payload = format::Compress({data, size}, {})}));
  Read(AsEvents({data, size}));
  return 0;
}
