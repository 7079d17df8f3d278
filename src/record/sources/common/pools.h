#pragma once

#include <map>
#include <mutex>
#include <string>

#include "record/recorder/recorder.h"

namespace gpurec::sources {

// Defines each pool when it is first used.
// Ownership: borrows `recorder`.
// Threads: any, under a short lock. May throw std::bad_alloc.
class Pools {
 public:
  explicit Pools(recorder::Recorder& recorder, event::Level level = event::Level::kBacking)
      : recorder_(recorder), level_(level) {}

  event::PoolId Find(const std::string& name, event::DeviceId device, event::Memory memory) {
    const std::scoped_lock lock(mutex_);
    event::PoolId& id = ids_[{name, device}];
    if (id == event::PoolId::kNone) {
      id = recorder_.AddPool(
          {.name = recorder_.Intern(name), .device = device, .level = level_, .memory = memory});
    }
    return id;
  }

 private:
  recorder::Recorder& recorder_;
  event::Level level_;
  std::mutex mutex_;
  std::map<std::pair<std::string, event::DeviceId>, event::PoolId> ids_;
};

}  // namespace gpurec::sources
