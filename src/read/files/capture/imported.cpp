#include "read/files/capture/imported.h"

#include <algorithm>

namespace gpurec::imports {

bool ImportedInput::Step() {
  if (next_ == imported_.pieces.size()) return false;
  const Imported::Piece& piece = imported_.pieces[next_++];
  replay_.Feed(imported_.ChunkOf(piece));
  latest_ = std::max(latest_, TimeFromNs(piece.header.last_ns));
  const Duration shift = replay_.position() - latest_;  // Onto the clock of the first run.
  settled_ = piece.settled + shift;
  return true;
}

}  // namespace gpurec::imports
