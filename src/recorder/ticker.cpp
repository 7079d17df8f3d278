#include "recorder/ticker.h"

#include <pthread.h>

#include <thread>
#include <utility>

#include "recorder/guest.h"

namespace gpurec::recorder {

Ticker::Ticker(const char* thread_name, Duration period, std::function<void(Tick)> task)
    : period_(period), task_(std::move(task)) {
  const SignalBlock inherited;
  std::thread([this, thread_name] { Run(thread_name); }).detach();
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
    const bool last = changed_.wait_for(lock, period_, [this] { return stopping_; });
    lock.unlock();
    task_(last ? Tick::kLast : Tick::kRegular);
    lock.lock();
    stopped_ = last;
  }
  changed_.notify_all();
}

}  // namespace gpurec::recorder
