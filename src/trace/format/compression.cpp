#include "trace/format/compression.h"

#include <zstd.h>

#include <memory>
#include <new>

#include "trace/format/chunk.h"
#include "trace/format/column.h"

namespace gpurec::format {
namespace {

constexpr int kLevel = 1;

// A program's loop makes its columns repeat from far back. The usual search settles for the event
// before, in many short matches, which take more room and are slow to expand.
constexpr int kShortestFarMatch = 32;

// A shorter column cannot pay for a table of its own.
constexpr size_t kShortestBlock = 128;

template <class Context, auto kCreate, auto kFree>
Context* ThreadContext() {
  thread_local const std::unique_ptr<Context, decltype(kFree)> context(kCreate(), kFree);
  if (!context) throw std::bad_alloc();
  return context.get();
}

void Check(size_t result) {
  if (ZSTD_isError(result) != 0) throw Error(std::string("zstd: ") + ZSTD_getErrorName(result));
}

}  // namespace

Bytes Compress(ByteView bytes, std::span<const size_t> breaks) {
  auto* context = ThreadContext<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>();
  Check(ZSTD_CCtx_reset(context, ZSTD_reset_session_only));
  Check(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, kLevel));
  Check(ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, breaks.empty() ? 0 : 1));
  Check(ZSTD_CCtx_setParameter(context, ZSTD_c_ldmMinMatch, kShortestFarMatch));
  Check(ZSTD_CCtx_setPledgedSrcSize(context, bytes.size()));

  constexpr size_t kBlockHeaderBytes = 3;
  Bytes payload(ZSTD_compressBound(bytes.size()) + (kBlockHeaderBytes * (breaks.size() + 1)));
  ZSTD_outBuffer out{.dst = payload.data(), .size = payload.size(), .pos = 0};
  ZSTD_inBuffer in{.src = bytes.data(), .size = 0, .pos = 0};
  for (const size_t end : breaks) {
    if (end - in.pos < kShortestBlock || bytes.size() - end < kShortestBlock) continue;
    in.size = end;
    Check(ZSTD_compressStream2(context, &out, &in, ZSTD_e_flush));
  }
  in.size = bytes.size();
  Check(ZSTD_compressStream2(context, &out, &in, ZSTD_e_end));
  payload.resize(out.pos);
  return payload;
}

void Expand(ByteView payload, Bytes& into) {
  // The values for "unknown" and "not zstd" are over the limit too.
  const auto size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (size > kMaxExpandedBytes) throw MalformedChunk("its stated size is missing or over 16 MiB");
  into.resize(size);
  auto* context = ThreadContext<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>();
  if (ZSTD_decompressDCtx(context, into.data(), size, payload.data(), payload.size()) != size) {
    throw MalformedChunk("it does not decompress");
  }
}

}  // namespace gpurec::format
