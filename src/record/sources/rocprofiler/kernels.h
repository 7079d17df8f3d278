#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

#include "record/recorder/recorder.h"
#include "record/sources/rocprofiler/sdk.h"

namespace gpurec::rocprofiler {

// What the code objects say of their kernels. A library may load tens of thousands, so a name goes
// into the trace only when its kernel has run.
// Ownership: borrows `recorder`.
// Threads: any, under a lock. May throw std::bad_alloc.
class Kernels {
 public:
  using Symbol = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;

  explicit Kernels(recorder::Recorder& recorder) : recorder_(recorder) {}

  void OnLoad(const Symbol& symbol) {
    std::string_view name = symbol.kernel_name != nullptr ? symbol.kernel_name : "";
    if (name.ends_with(kDescriptorSuffix)) name.remove_suffix(kDescriptorSuffix.size());
    const std::scoped_lock lock(mutex_);
    kernels_[symbol.kernel_id] = {.text = std::string(name),
                                  .registers = symbol.arch_vgpr_count + symbol.accum_vgpr_count};
  }

  // The records of its last runs may be yet to come.
  void OnUnload(const Symbol& symbol) {
    ++generation_;
    const std::scoped_lock lock(mutex_);
    unloaded_.push_back(symbol.kernel_id);
    for (; unloaded_.size() > kUnloadedKept; unloaded_.pop_front())
      kernels_.erase(unloaded_.front());
  }

  // Fills in its name and registers.
  void Describe(rocprofiler_kernel_id_t id, event::Kernel& kernel) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = kernels_[id];
    if (entry.name == event::NameId::kNone)
      entry.name = recorder_.Intern(entry.text.empty() ? "unknown kernel" : entry.text);
    kernel.name = entry.name;
    kernel.registers = entry.registers;
  }

  // Changes whenever a handle of HIP's may have come to mean another kernel. Takes no lock.
  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::string_view kDescriptorSuffix = ".kd";
  static constexpr size_t kUnloadedKept = size_t{1} << 16;

  struct Entry {
    std::string text;
    uint32_t registers = 0;
    event::NameId name{};
  };

  recorder::Recorder& recorder_;
  std::atomic<uint64_t> generation_ = 0;
  std::mutex mutex_;
  std::unordered_map<rocprofiler_kernel_id_t, Entry> kernels_;
  std::deque<rocprofiler_kernel_id_t> unloaded_;
};

}  // namespace gpurec::rocprofiler
