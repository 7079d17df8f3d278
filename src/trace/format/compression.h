#pragma once

#include <span>

#include "base/file.h"

namespace gpurec::format {

// Packs `bytes` into a chunk's payload. The statistics start afresh at each offset in `breaks`, so
// that unlike columns do not blur each other's.
Bytes Compress(ByteView bytes, std::span<const size_t> breaks);

// Throws MalformedChunk, and does so before allocating if the result would be over the limit.
void Expand(ByteView payload, Bytes& into);

}  // namespace gpurec::format
