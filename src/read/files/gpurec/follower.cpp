#include "read/files/gpurec/follower.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/error.h"
#include "record/collector/recovery.h"

namespace gpurec::files {
namespace {

using collector::StoredChunk;
using format::ChunkType;

// Each of them holds its room on the disk.
constexpr size_t kMostLater = 4;

constexpr size_t kMostKept = size_t{1} << 16;

bool IsSegment(const StoredChunk& chunk) { return chunk.header.type == ChunkType::kSegment; }

}  // namespace

uint64_t Follower::Excerpt::bytes() const {
  uint64_t sum = 0;
  for (const StoredChunk& chunk : std::span(chunks).subspan(first)) sum += chunk.bytes();
  return sum;
}

Follower::Follower(const ring::RingDirectory& directory, File trace)
    : directory_(directory),
      file_(std::make_shared<const File>(std::move(trace))),
      reader_(std::make_unique<format::ChunkReader>(*file_)) {
  directory.manifest().watched_inode = file_->Identity().inode;
}

void Follower::Look() {
  ring::Manifest& manifest = directory_.manifest();
  const FileIdentity newest = (later_.empty() ? file_ : later_.back())->Identity();
  const uint32_t restarts = manifest.restarts;
  if (restarts == restarts_ && manifest.trace == newest) return;
  try {
    File file = File::Open(directory_.TracePath(), O_RDONLY | O_NONBLOCK);
    if (!collector::IsTraceOf(manifest, file)) return;
    restarts_ = restarts;
    manifest.watched_inode = file.Identity().inode;
    if (later_.size() == kMostLater) later_.pop_front();
    later_.push_back(std::make_shared<const File>(std::move(file)));
  } catch (const Error&) {
    return;  // It has been moved or deleted, which `run` tells of.
  }
}

void Follower::MoveOn() {
  reader_.reset();
  file_ = std::move(later_.front());
  later_.pop_front();
  reader_ = std::make_unique<format::ChunkReader>(*file_);
  for (format::ChunkReader scout = *reader_; const auto header = scout.NextHeader();) {
    if (!landmark_ || std::memcmp(&*header, &*landmark_, sizeof(*header)) != 0) continue;
    reader_->Seek(scout.offset() + past_landmark_);
    return;
  }
  skipping_ = true;
}

std::optional<format::Chunk> Follower::Next() {
  while (true) {
    std::optional<format::Chunk> chunk = reader_->Next();
    if (!chunk && later_.empty()) return std::nullopt;
    if (!chunk) {
      MoveOn();
      continue;
    }
    const format::ChunkHeader& header = chunk->header;
    const uint64_t bytes = sizeof(header) + header.payload_bytes;
    past_landmark_ += bytes;
    if (header.type == ChunkType::kEvents) {
      landmark_ = header;
      past_landmark_ = 0;
    }
    if (skipping_) {
      if (header.type != ChunkType::kSegment || header.last_ns < latest_ns_) continue;
      skipping_ = false;
      gap_ = true;
      kept_.clear();
    }
    latest_ns_ = std::max(latest_ns_, header.last_ns);
    kept_.push_back({file_, reader_->offset() - bytes, header});
    return chunk;
  }
}

void Follower::Release(Time time) {
  while (!kept_.empty()) {
    const auto next = std::ranges::find_if(kept_.begin() + 1, kept_.end(), IsSegment);
    if (next == kept_.end() || (next->header.last_ns >= ToNs(time) && kept_.size() < kMostKept))
      return;
    kept_.erase(kept_.begin(), next);
  }
}

Follower::Excerpt Follower::Cut(Time from, Time to) const {
  auto first = std::ranges::find_if(
      kept_, [&](const StoredChunk& chunk) { return chunk.header.last_ns >= ToNs(from); });
  const auto end = std::ranges::find_if(kept_ | std::views::reverse, [&](const StoredChunk& chunk) {
                     return chunk.header.type == ChunkType::kEvents && chunk.header.first_ns != 0 &&
                            chunk.header.first_ns <= ToNs(to);
                   }).base();
  if (end == kept_.begin()) return {};
  first = std::min(first, end);
  auto segment = std::min(first, end - 1);
  while (!IsSegment(*segment)) --segment;
  // All of the run's first segment is copied as it is, so that it does not seem to lack a past.
  const bool has_a_past = std::ranges::any_of(
      std::ranges::subrange(segment, first),
      [](const StoredChunk& chunk) { return chunk.header.process != format::kRunItself; });
  return {{segment, end}, has_a_past ? static_cast<size_t>(first - segment) : 0};
}

}  // namespace gpurec::files
