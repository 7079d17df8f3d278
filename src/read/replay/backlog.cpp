#include "read/replay/backlog.h"

#include <algorithm>

#include "base/error.h"

namespace gpurec::model {
namespace {

using format::PendingLaunch;

constexpr size_t kMaxBlocks = 20'000;  // Some five million launches, in about 512 MiB.
constexpr size_t kMaxBatches = 256;

event::LaunchId IdOfLaunch(const PendingLaunch& pending) { return pending.launch.id; }

}  // namespace

bool Backlog::Add(std::span<PendingLaunch> launches) {
  static_assert(std::is_trivially_copyable_v<PendingLaunch>);
  if (launches.empty()) return true;
  if (slots_ - vacant_.size() >= kMaxBlocks || batches_.size() == kMaxBatches) return false;
  std::ranges::sort(launches, {}, IdOfLaunch);
  Batch batch{.first = launches.front().launch.id, .left = launches.size()};
  try {
    for (size_t at = 0; at < launches.size(); at += kBlockLaunches) {
      const size_t size = std::min(kBlockLaunches, launches.size() - at);
      batch.blocks.push_back(Store(launches.subspan(at, size)));
    }
  } catch (const Error&) {
    for (const Block& block : batch.blocks) vacant_.push_back(block.offset);
    return false;
  }
  batches_.push_back(std::move(batch));
  for (const PendingLaunch& pending : launches) {
    const event::Launch& launch = pending.launch;
    Queue& queue =
        queues_.try_emplace({launch.device, launch.stream}, launch.time, pending).first->second;
    queue.since = std::min(queue.since, launch.time);
    if (launch.time >= queue.newest.launch.time) queue.newest = pending;
    ++queue.count;
  }
  return true;
}

std::optional<PendingLaunch> Backlog::Take(event::LaunchId id) {
  for (auto batch = batches_.begin(); batch != batches_.end(); ++batch) {
    if (id < batch->first || id > batch->blocks.back().last) continue;
    Block& block = *std::ranges::lower_bound(batch->blocks, id, {}, &Block::last);
    if (block.is_spent()) continue;
    const std::vector<PendingLaunch>& launches = Load(block);
    const auto found = std::ranges::lower_bound(launches, id, {}, IdOfLaunch);
    const auto place = static_cast<size_t>(found - launches.begin());
    if (found == launches.end() || found->launch.id != id || block.taken[place]) continue;

    const PendingLaunch pending = *found;
    block.taken[place] = true;
    if (block.is_spent()) vacant_.push_back(block.offset);
    const auto queue = queues_.find({pending.launch.device, pending.launch.stream});
    ++queue->second.taken;
    if (--queue->second.count == 0) queues_.erase(queue);
    if (--batch->left == 0) batches_.erase(batch);
    if (empty()) *this = {};
    return pending;
  }
  return std::nullopt;
}

void Backlog::NoteEnded(const event::Launch& launch) {
  const auto queue = queues_.find({launch.device, launch.stream});
  if (queue == queues_.end()) return;
  queue->second.latest_ended = std::max(queue->second.latest_ended, launch.time);
}

void Backlog::TakeAll(const std::function<void(const PendingLaunch&)>& visit) {
  for (const Batch& batch : batches_) {
    for (const Block& block : batch.blocks) {
      for (size_t place = 0; place < block.size; ++place) {
        if (block.taken[place]) continue;
        PendingLaunch pending = Load(block)[place];
        const event::Launch& launch = pending.launch;
        pending.overtaken = queues_.at({launch.device, launch.stream}).HasOvertaken(launch);
        visit(pending);
      }
    }
  }
  *this = {};
}

Backlog::Block Backlog::Store(std::span<const PendingLaunch> launches) {
  loaded_offset_.reset();
  loaded_.assign(launches.begin(), launches.end());
  loaded_.resize(kBlockLaunches);
  const ByteView bytes(reinterpret_cast<const uint8_t*>(loaded_.data()),
                       std::span(loaded_).size_bytes());
  Block block{.last = launches.back().launch.id, .size = launches.size()};
  if (vacant_.empty()) {
    block.offset = file_.Append(bytes).offset;
    ++slots_;
  } else {
    block.offset = vacant_.back();
    file_.Overwrite(block.offset, bytes);
    vacant_.pop_back();
  }
  return block;
}

const std::vector<PendingLaunch>& Backlog::Load(const Block& block) {
  if (loaded_offset_ != block.offset) {
    loaded_offset_ = block.offset;
    loaded_.resize(block.size);
    file_.Read(block.offset,
               {reinterpret_cast<uint8_t*>(loaded_.data()), std::span(loaded_).size_bytes()});
  }
  return loaded_;
}

}  // namespace gpurec::model
