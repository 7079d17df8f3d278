#include "read/files/gpurec/convert.h"

#include "record/collector/trace_writer.h"
#include "trace/format/decoder.h"

namespace gpurec::files {

void Convert(const imports::Imported& imported, const File& file) {
  collector::FileSink sink(file, 0);
  collector::TraceWriter writer(sink, {});
  format::Decoder decoder;
  for (const imports::Imported::Piece& piece : imported.pieces) {
    writer.StartSegmentIfDue();
    writer.Select(piece.header.process);
    decoder.Decode(imported.ChunkOf(piece).payload, [&](const auto& item) { writer.Add(item); });
    writer.FinishChunk();
    writer.Drain();
  }
}

}  // namespace gpurec::files
