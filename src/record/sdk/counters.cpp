// The process's drain of device counters, and the sets that the program adds to it.

#include <gpurec/counters.h>

#include <cstdlib>
#include <thread>

#include "record/counters/code_object.h"
#include "record/counters/drain.h"
#include "record/sdk/state.h"

using namespace gpurec;
using namespace gpurec::sdk;

namespace {

using counters::Status;

// A set can be larger than the ring, so a drain waits for the collector to make room.
class RingOutput final : public counters::Output {
 public:
  uint64_t Epoch() override {
    if (Recording() == nullptr) return 0;
    State& state = State::Get();
    const std::scoped_lock lock(state.mutex);
    return state.sessions + 1;
  }

  bool Append(const counters::Event& event) override {
    const auto append = [](const auto& one) {
      return ProcessRecorder::Get().AppendInOrder(&recorder::Channel::counters, one,
                                                  event::LossKind::kCounterRingFull);
    };
    // Once a wait was in vain, the rest of the drain does not wait again.
    for (int polls = stalled_ ? 0 : kPolls; !std::visit(append, event); --polls) {
      if (polls == 0) {
        stalled_ = true;
        return false;
      }
      std::this_thread::sleep_for(kPoll);
    }
    stalled_ = false;
    return true;
  }

  event::NameId Intern(std::string_view text) override {
    return ProcessRecorder::Get().Intern(text);
  }
  void Note(std::string_view text) override {
    ProcessRecorder::Get().Note(text, recorder::Recorder::Lasts::kForTheRecording);
  }
  Time Now() override { return sdk::Now(); }

 private:
  static constexpr auto kPoll = std::chrono::milliseconds(2);
  static constexpr int kPolls = 1000;

  std::atomic<bool> stalled_ = false;
};

// The sets that the program has added. Remove waits for a copy that is under way.
class AddedSets final : public counters::Runtime {
 public:
  gpurec_counter_set Add(const gpurec_counter_set_info& info) {
    const gpurec_gpu_info gpu = Load(info.gpu);
    const ByteView image(static_cast<const uint8_t*>(info.image),
                         info.image != nullptr ? info.image_bytes : 0);
    counters::Table table{.address = info.table,
                          .bytes = info.table_bytes,
                          .uuid = gpu.uuid != nullptr ? gpu.uuid : std::to_string(gpu.ordinal),
                          .architecture = info.architecture,
                          .origin = info.name != nullptr ? info.name : "a set from the SDK",
                          .coverage = counters::ReadCoverage(image)};
    const std::scoped_lock lock(mutex_);
    event::DeviceId& device = devices_[table.uuid];
    if (device == event::DeviceId::kNone) device = event::DeviceId{gpurec_gpu_add(&gpu)};
    table.device = device;
    table.load = ++added_;
    sets_.emplace(added_, Added{std::move(table), info.copy, info.self});
    return added_;
  }

  bool Remove(gpurec_counter_set set) {
    const std::scoped_lock lock(mutex_);
    return sets_.erase(set) != 0;
  }

  Status Find(std::vector<counters::Table>& tables) noexcept override {
    try {
      const std::scoped_lock lock(mutex_);
      for (const auto& [id, set] : sets_) tables.push_back(set.table);
      return Status::Done();
    } catch (const std::exception&) {
      return Status::Failed("there was no memory");
    }
  }

  Status Copy(const counters::Table& table, counters::Address from,
              std::span<uint8_t> to) noexcept override {
    const std::scoped_lock lock(mutex_);
    const auto found = sets_.find(table.load);
    if (found == sets_.end()) return Status::Skipped();
    const Added& set = found->second;
    return set.copy(set.self, to.data(), from, to.size()) == 0
               ? Status::Done()
               : Status::Failed("its copy function failed");
  }

 private:
  struct Added {
    counters::Table table;
    decltype(gpurec_counter_set_info::copy) copy;
    void* self;
  };

  std::mutex mutex_;
  std::map<gpurec_counter_set, Added> sets_;
  std::map<std::string, event::DeviceId> devices_;
  gpurec_counter_set added_ = 0;
};

// Ownership: never destroyed. A forked child starts with none: the devices stay with its parent.
struct Counters {
  static Counters& Get() {
    Counters* counters = instance.load();
    if (counters != nullptr) return *counters;
    auto fresh = std::make_unique<Counters>();
    fresh->drain.Add(fresh->added);
    if (!instance.compare_exchange_strong(counters, fresh.get())) return *counters;
    pthread_atfork(nullptr, nullptr, [] { instance = nullptr; });
    return *fresh.release();
  }

  static inline constinit std::atomic<Counters*> instance = nullptr;

  RingOutput output;
  AddedSets added;
  counters::ProcessDrain drain{output};
  std::once_flag exit_handler;
};

}  // namespace

counters::Drain* gpurec_backend_drain() noexcept {
  try {
    return &Counters::Get().drain;
  } catch (const std::exception&) {
    return nullptr;
  }
}

gpurec_counter_set gpurec_counter_set_add(const gpurec_counter_set_info* info) {
  gpurec_counter_set set = 0;
  Catching([&] {
    const gpurec_counter_set_info given = Load(info);
    if (given.copy == nullptr || given.table == 0 || given.architecture == nullptr) {
      return Fail(GPUREC_ERROR_ARGUMENT,
                  "a counter set needs a table, an architecture and a copy function");
    }
    Counters& counters = Counters::Get();
    set = counters.added.Add(given);
    // Registered this late so that it runs before the vendor's runtime shuts down.
    std::call_once(counters.exit_handler, [] {
      std::atexit([] {
        Counters* at_exit = Counters::instance;
        if (at_exit != nullptr && gpurec_recording() != 0) at_exit->drain.RunAtExit();
      });
    });
    return GPUREC_OK;
  });
  return set;
}

gpurec_status gpurec_counter_set_remove(gpurec_counter_set set) {
  const gpurec_status drained = gpurec_counters_drain();
  return Catching([&] {
    if (Counters::Get().added.Remove(set)) return drained;
    return Fail(GPUREC_ERROR_ARGUMENT, "that counter set was never added, or is already removed");
  });
}

gpurec_status gpurec_counters_drain(void) {
  if (Recording() == nullptr) return GPUREC_NOT_RECORDING;
  return Catching([] { return Counters::Get().drain.Run() ? GPUREC_OK : GPUREC_NOT_READY; });
}

gpurec_status gpurec_count_line(gpurec_gpu gpu, const char* architecture, const gpurec_site* site,
                                uint64_t threads) {
  if (Recording() == nullptr) return GPUREC_NOT_RECORDING;
  return Catching([&] {
    const gpurec_site place = Load(site);
    const auto given = [](const char* text) { return text != nullptr && *text != '\0'; };
    if (!given(architecture) || !given(place.function) || !given(place.file) || place.line == 0) {
      return Fail(GPUREC_ERROR_ARGUMENT,
                  "a count needs an architecture, and a site with a function, a file and a line");
    }
    RingOutput& output = Counters::Get().output;
    const event::InstructionGain gain{.time = Now(),
                                      .threads = threads,
                                      .device = event::DeviceId{gpu},
                                      .architecture = output.Intern(architecture),
                                      .function = output.Intern(place.function),
                                      .offset = event::InstructionGain::kWholeLine,
                                      .file = output.Intern(place.file),
                                      .line = place.line};
    if (gain.file != event::NameId::kNone && output.Append(gain)) return GPUREC_OK;
    ProcessRecorder::Get().Lose(event::LossKind::kCounterRingFull, 1);
    return GPUREC_DROPPED;
  });
}
