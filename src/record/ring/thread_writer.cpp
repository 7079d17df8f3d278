#include "record/ring/thread_writer.h"

#include <utility>

namespace gpurec::ring {
namespace {

constexpr size_t kBlocksPerOwner = 8;

}  // namespace

ThreadWriter::~ThreadWriter() {
  if (!own_.has_block() && promised_ == 0) return;
  const std::scoped_lock lock(shared_.mutex);
  shared_.writer.Redeem(promised_);
  if (!own_.has_block()) return;
  --own_.ring().header->owners;
  shared_.overtaken = true;
}

// It never moves back: its later block has the later number, which keeps its records in order.
void ThreadWriter::TryToMoveOut() noexcept {
  written_ = 0;
  const Ring& ring = own_.ring();
  if (ring.header->owners++ < ring.Capacity() / kBlocksPerOwner && own_.Promise(promised_)) {
    shared_.writer.Redeem(std::exchange(promised_, 0));
  } else {
    --ring.header->owners;
  }
}

}  // namespace gpurec::ring
