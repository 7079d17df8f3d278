#include "recorder/thread_recorder.h"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

namespace gpurec::recorder {
namespace {

void Reconnect(std::unique_ptr<Lane>& lane, std::shared_ptr<Channel> channel) {
  if (lane && lane->channel == channel) return;
  lane.reset();
  if (channel) lane = std::make_unique<Lane>(std::move(channel), static_cast<uint32_t>(gettid()));
}

}  // namespace

void ThreadRecorder::Connect(uint64_t generation, std::shared_ptr<Channel> first,
                             std::shared_ptr<Channel> second) {
  if (!first) first.swap(second);
  Reconnect(first_, std::move(first));
  Reconnect(copy_, std::move(second));
  generation_ = generation;
}

void ThreadRecorder::Abandon() noexcept {
  for (std::unique_ptr<Lane>* lane : {&first_, &copy_}) {
    [[maybe_unused]] const Lane* leaked = lane->release();
  }
}

void ThreadRecorder::Lose(event::LossKind kind, uint64_t count) const noexcept {
  if (first_) first_->channel->Lose(kind, count);
  if (copy_) copy_->channel->Lose(kind, count);
}

bool ThreadRecorder::Drop(event::LossKind loss) const noexcept {
  Lose(loss, 1);
  return false;
}

bool ThreadRecorder::EndOuterZone(event::ZoneId id, Time time) noexcept {
  const std::span open = std::span(zones_).first(depth_);
  const auto depth = static_cast<size_t>(std::ranges::find(open, id) - open.begin());
  for (; depth_ > depth; --depth_) Close(&Lane::zones, event::ZoneEnd{.time = time});
  return false;
}

}  // namespace gpurec::recorder
