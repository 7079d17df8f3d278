#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/spill_file.h"
#include "read/files/capture/op_sample.h"
#include "read/model/input.h"
#include "read/replay/run_replay.h"
#include "trace/format/chunk.h"

namespace gpurec::imports {

// Another profiler's recording, as the chunks of a trace with one segment. It can be read any
// number of times.
struct Imported {
  struct Piece {
    format::ChunkHeader header;
    SpillFile::Place payload;
    Time settled;  // No operation in a later piece starts before this.
  };

  std::string path;
  std::string format;
  uint64_t id = 0;                 // That of its run.
  std::vector<std::string> notes;  // They are in the pieces too.
  OpSample sample;
  std::vector<Piece> pieces;
  std::shared_ptr<SpillFile> payloads;

  format::Chunk ChunkOf(const Piece& piece) const {
    return {piece.header, payloads->Read(piece.payload)};
  }
};

// Ownership: borrows all but `size`, which is what bytes_read() counts up to.
class ImportedInput final : public model::Input {
 public:
  ImportedInput(const Imported& imported, uint64_t size, model::Builder& builder,
                format::Decoder& decoder)
      : imported_(imported), size_(size), replay_(builder, decoder, imported.path) {}

  bool Step() override;
  void Finish() override { replay_.Finish(); }
  Time position() const override { return Settled(); }
  Time Settled() const override { return settled_; }
  uint64_t bytes_read() const override { return size_ * next_ / imported_.pieces.size(); }

 private:
  const Imported& imported_;
  uint64_t size_;
  model::RunReplay replay_;
  size_t next_ = 0;
  Time latest_;
  Time settled_;
};

}  // namespace gpurec::imports
