#include "backends/hsa/counters.h"

#include <algorithm>
#include <thread>

#include "backends/hsa/listing.h"
#include "counters/code_object.h"

namespace gpurec::hsa {

using counters::Status;
using counters::Table;

Counters* Counters::Start(recorder::Recorder& recorder, Agents& agents, Queues& queues) {
  if (recorder.settings().counters == ring::Counters::kNone) return nullptr;
  if (recorder.settings().counters != ring::Counters::kCompiler) {
    recorder.Note("ROCm's kernels were not counted: that needs --counters compiler");
    return nullptr;
  }
  counters::Drain* drain = gpurec_backend_drain();
  if (drain == nullptr) return nullptr;
  static Counters* const one = [drain] {
    auto* made = new Counters(*drain);
    drain->Add(*made);
    return made;
  }();
  const std::scoped_lock lock(one->mutex_);
  one->agents_ = &agents;
  one->queues_ = &queues;
  one->loader_ = {};
  next.core.hsa_system_get_major_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1,
                                                    sizeof(one->loader_), &one->loader_);
  return one;
}

void Counters::OnFrozen(hsa_executable_t executable) {
  const std::scoped_lock lock(mutex_);
  TablesOf(executable);
}

hsa_status_t Counters::Destroy(hsa_executable_t executable) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = frozen_.find(executable.handle);
  if (found == frozen_.end() || !found->second.empty()) {
    lock.unlock();
    drain_.Run();
    lock.lock();
  }
  frozen_.erase(executable.handle);
  return next.core.hsa_executable_destroy_fn(executable);
}

void Counters::OnShutDown() noexcept {
  drain_.Run();
  const std::scoped_lock lock(mutex_);
  agents_ = nullptr;
  frozen_.clear();
}

Status Counters::Find(std::vector<Table>& tables) noexcept try {
  const std::scoped_lock lock(mutex_);
  if (agents_ == nullptr) return Status::Done();
  // The walk adds those that were frozen out of our sight, as by an earlier tool.
  if (const auto walk = loader_.hsa_ven_amd_loader_iterate_executables) {
    for (const hsa_executable_t executable : List<hsa_executable_t>(walk)) {
      if (Ask<hsa_executable_state_t>(next.core.hsa_executable_get_info_fn, executable,
                                      HSA_EXECUTABLE_INFO_STATE) == HSA_EXECUTABLE_STATE_FROZEN) {
        TablesOf(executable);
      }
    }
  }
  for (const auto& [executable, its] : frozen_) tables.insert(tables.end(), its.begin(), its.end());
  return Status::Done();
} catch (const std::exception&) {
  return Status::Failed("there was no memory to list the code objects");
}

Status Counters::Copy(const Table& table, counters::Address from, std::span<uint8_t> to) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto has_it = [&](const auto& entry) {
    return std::ranges::find(entry.second, table.load, &Table::load) != entry.second.end();
  };
  if (std::ranges::none_of(frozen_, has_it)) return Status::Skipped();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* source = reinterpret_cast<const void*>(from);
  const hsa_status_t status = next.core.hsa_memory_copy_fn(to.data(), source, to.size());
  // The runtime's own words would go with it, and the drain keeps these.
  return status == HSA_STATUS_SUCCESS ? Status::Done() : Status::Failed("hsa_memory_copy failed");
}

void Counters::AwaitIdle() noexcept {
  for (Queues* queues = queues_; queues != nullptr && !queues->AreIdle();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

const std::vector<Table>& Counters::TablesOf(hsa_executable_t executable) {
  if (const auto known = frozen_.find(executable.handle); known != frozen_.end()) {
    return known->second;
  }
  const auto get_info = next.core.hsa_executable_symbol_get_info_fn;
  std::vector<Table> tables;
  for (const Agents::Gpu& gpu : agents_->gpus()) {
    hsa_executable_symbol_t symbol{};
    if (next.core.hsa_executable_get_symbol_by_name_fn(
            executable, counters::kLlvmTableSymbol, &gpu.handle, &symbol) != HSA_STATUS_SUCCESS) {
      continue;
    }
    tables.push_back(
        {.load = ++loads_,
         .address = Ask<uint64_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
         .bytes = Ask<uint32_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE),
         .device = agents_->DeviceOf(gpu.handle),
         .uuid = gpu.uuid.empty() ? "GPU " + std::to_string(gpu.ordinal) : gpu.uuid,
         .architecture = gpu.architecture,
         .origin = "a code object"});
    Describe(executable, gpu.handle, tables.back());
  }
  return frozen_[executable.handle] = std::move(tables);
}

// HSA has the program keep a code object's bytes for as long as its executable.
void Counters::Describe(hsa_executable_t executable, hsa_agent_t agent, Table& table) const {
  const auto get_info = loader_.hsa_ven_amd_loader_loaded_code_object_get_info;
  if (get_info == nullptr) return;
  for (const hsa_loaded_code_object_t object : List<hsa_loaded_code_object_t>(
           loader_.hsa_ven_amd_loader_executable_iterate_loaded_code_objects, executable)) {
    const auto owner =
        Ask<hsa_agent_t>(get_info, object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT);
    if (owner.handle != agent.handle) continue;
    const ByteView image(
        Ask<const uint8_t*>(
            get_info, object,
            HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE),
        Ask<uint64_t>(get_info, object,
                      HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE));
    if (counters::DefinedSymbols(image, counters::kLlvmTableSymbol).empty()) continue;

    table.coverage = counters::ReadCoverage(image);
    std::string uri(
        Ask<uint32_t>(get_info, object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH), 0);
    get_info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI, uri.data());
    if (!uri.empty()) table.origin = std::move(uri);
    return;
  }
}

}  // namespace gpurec::hsa
