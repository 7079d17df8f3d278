#pragma once

#include <array>
#include <atomic>

#include "record/sources/interface/source.h"

namespace gpurec::sources {

// Several sources as one, in the order in which they were added. They hear of a fork or an end
// only once they have been started.
// Ownership: borrows them. Threads: any. It takes no lock and allocates nothing.
class SourceSet final : public Source {
 public:
  // Adding one twice does no harm.
  void Add(Source& source) noexcept {
    for (std::atomic<Source*>& slot : slots_) {
      Source* held = nullptr;
      if (slot.compare_exchange_strong(held, &source) || held == &source) return;
    }
  }

  // Starts them all, and calls `refused` with each refusal.
  void StartEach(auto refused) {
    started_ = true;
    ForEach([&](Source& source) {
      if (const char* refusal = source.Start()) refused(refusal);
    });
  }

  // The same for a session, which fails on the first.
  const char* Start() override {
    const char* first = nullptr;
    StartEach([&](const char* refusal) {
      if (first == nullptr) first = refusal;
    });
    return first;
  }

  void Poll() override {
    ForEach([](Source& source) { source.Poll(); });
  }
  void Inherit(const Holding& holding) override {
    ForEach([&](Source& source) { source.Inherit(holding); });
  }
  TracedStream Locate(NativeStream stream) noexcept override {
    TracedStream found;
    ForEach([&](Source& source) {
      if (found.stream == event::StreamId::kNone) found = source.Locate(stream);
    });
    return found;
  }
  void Pause(bool paused) override {
    ForEach([&](Source& source) { source.Pause(paused); });
  }
  void Flush(Duration patience) override {
    ForEach([&](Source& source) { source.Flush(patience); });
  }

  void OnFork(Fork stage) noexcept override {
    // A start on another thread must not come between a fork's two halves.
    static constinit thread_local bool told = false;
    if (stage == Fork::kBefore) told = started_;
    if (told) ForEach([&](Source& source) { source.OnFork(stage); });
  }

  void Stop(End end) override {
    if (started_) ForEach([&](Source& source) { source.Stop(end); });
  }

  bool MakeWay(const Clock& clock) noexcept override {
    bool made = false;
    ForEach([&](Source& source) { made |= source.MakeWay(clock); });
    return made;
  }

  static constexpr size_t kMaxSources = 32;

 private:
  void ForEach(auto visit) {
    for (Source* source : slots_) {
      if (source == nullptr) return;
      visit(*source);
    }
  }

  std::array<std::atomic<Source*>, kMaxSources> slots_{};
  std::atomic<bool> started_ = false;
};

}  // namespace gpurec::sources
