#include "record/sources/common/ticker.h"

#include <pthread.h>

#include <thread>
#include <utility>

#include "record/recorder/guest.h"

namespace gpurec::sources {

Ticker::Ticker(const char* thread_name, Duration period, std::function<void(Tick)> task)
    : period_(period), task_(std::move(task)) {
  const recorder::SignalBlock inherited;
  std::thread([this, thread_name] { Run(thread_name); }).detach();
}

void Ticker::TickNow(Duration patience) noexcept {
  std::unique_lock lock(mutex_);
  const uint64_t mine = ++wanted_;
  changed_.notify_all();
  changed_.wait_for(lock, patience, [&] { return served_ >= mine || stopped_; });
}

void Ticker::Stop() noexcept {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, kLastTickDeadline, [this] { return stopped_; });
}

void Ticker::Run(const char* thread_name) {
  pthread_setname_np(pthread_self(), thread_name);
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    changed_.wait_for(lock, period_, [this] { return stopping_ || wanted_ > served_; });
    const bool last = stopping_;
    const uint64_t wanted = wanted_;
    lock.unlock();
    task_(last ? Tick::kLast : Tick::kRegular);
    lock.lock();
    served_ = wanted;
    stopped_ = last;
    changed_.notify_all();
  }
}

}  // namespace gpurec::sources
