#include "record/sources/hsa/counters/counters.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "record/counters/code_object.h"
#include "record/recorder/guest.h"
#include "record/sources/hsa/counters/hip.h"
#include "record/sources/hsa/counters/shadows.h"
#include "record/sources/hsa/listing.h"
#include "record/sources/hsa/other_route.h"

namespace gpurec::hsa {
namespace {

using counters::Status;
using counters::Table;

// A code object may have several, which then all bound the same sections.
std::vector<std::string> TableNamesOf(hsa_executable_t executable) {
  std::vector<std::string> names;
  for (const hsa_executable_symbol_t symbol :
       List<hsa_executable_symbol_t>(next.core.hsa_executable_iterate_symbols_fn, executable)) {
    if (Ask<hsa_symbol_kind_t>(next.core.hsa_executable_symbol_get_info_fn, symbol,
                               HSA_EXECUTABLE_SYMBOL_INFO_TYPE) != HSA_SYMBOL_KIND_VARIABLE) {
      continue;
    }
    std::string name = NameOfSymbol(symbol);
    if (name == counters::kLlvmTableSymbol || name.starts_with(counters::kLlvmUnitTablePrefix)) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace

Counters* Counters::Start(recorder::Recorder& recorder, Agents& agents, Queues& queues) {
  if (recorder.settings().counters == ring::Counters::kNone) return nullptr;
  if (recorder.settings().counters != ring::Counters::kCompiler) {
    recorder.Note("ROCm's kernels were not counted: that needs --counters compiler");
    return nullptr;
  }
  counters::Drain* drain = gpurec_backend_drain();
  if (drain == nullptr) return nullptr;
  static Counters* const one = [&] {
    auto* made = new Counters(recorder, *drain);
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
  PrecedeHipAtExit();
  const std::scoped_lock lock(mutex_);
  TablesOf(executable);
}

// A library takes its shadows back in an exit handler, and the newest handler runs first.
void Counters::PrecedeHipAtExit() {
  if (exiting_ || !Hip::IsLoaded()) return;
  static Counters* const self = this;
  static const pid_t owner = getpid();
  std::atexit([] {
    if (getpid() == owner && !self->exiting_) self->AtExit();
  });
}

void Counters::AtExit() noexcept {
  if (awaiting_) return;  // An earlier handler has given up, and one deadline is enough.
  may_call_hip_ = !exiting_.exchange(true);
  const uint64_t launches = Context::launches;
  drain_.RunAtExit();
  may_call_hip_ = false;
  if (!awaiting_) launches_at_exit_ = launches;
}

hsa_status_t Counters::Destroy(hsa_executable_t executable) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = frozen_.find(executable.handle);
  const bool may_count = found == frozen_.end() || !found->second.empty();
  // HIP destroys every unit as the program ends, and a drain for each would copy all of them.
  if (may_count && Context::launches != launches_at_exit_) {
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
  awaiting_ = true;
  recorder::Guarded(recorder_, [this] {
    for (Queues* queues = queues_; (queues != nullptr && !queues->AreIdle()) ||
                                   AskRocprofilerSource("gpurec_rocprofiler_is_idle") == false;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  if (may_call_hip_) recorder::Guarded(recorder_, [this] { LoadShadows(); });
  awaiting_ = false;
}

// A unit that was never loaded counted nothing, but coverage must show that.
void Counters::LoadShadows() {
  constexpr auto kDrainPeriod = std::chrono::seconds(1);
  const std::optional<Hip> hip = Hip::Find();
  if (!hip) return;
  drain_.Run();  // What did run is then in the trace, whatever becomes of the rest.
  auto drained = std::chrono::steady_clock::now();

  const std::vector<Shadow> shadows = FindShadows();
  std::set<std::string> unsafe;
  std::set<std::string> refused;
  for (const auto& [architecture, seen] : SeenSoFar()) {
    for (const Shadow& shadow : shadows) {
      if (!may_call_hip_) return;  // The exit has gone on, and is taking HIP apart.
      if (seen.tables.contains(shadow.table)) continue;
      if (!shadow.is_safe) {
        unsafe.insert(shadow.table);
      } else if (!hip->Load(shadow.address, seen.pci_address)) {
        refused.insert(shadow.table);
      }
      // The exit waits only for as long as drains get further.
      if (std::chrono::steady_clock::now() - drained > kDrainPeriod) {
        drain_.Run();
        drained = std::chrono::steady_clock::now();
      }
    }
  }
  const auto tell = [&](const std::set<std::string>& units, const char* why) {
    if (units.empty()) return;
    recorder_.Note(fmt::format("the counters leave out {} of HIP's units that never ran: {}",
                               units.size(), why));
  };
  tell(unsafe, "their device code is compressed; build with --no-offload-compress");
  tell(refused, "HIP would not load them; build them for this GPU, and open their library sooner");
}

// If no counted unit was loaded, then nothing, on a GPU that the program has used.
std::map<std::string, Counters::Seen> Counters::SeenSoFar() {
  const std::scoped_lock lock(mutex_);
  if (agents_ == nullptr) return {};
  if (!seen_.empty()) return seen_;
  for (const Agents::Gpu& gpu : agents_->gpus()) {
    if (gpu.id != event::DeviceId::kNone) return {{gpu.architecture, {gpu.pci_address, {}}}};
  }
  return {};
}

const std::vector<Table>& Counters::TablesOf(hsa_executable_t executable) {
  if (const auto known = frozen_.find(executable.handle); known != frozen_.end()) {
    return known->second;
  }
  const auto get_info = next.core.hsa_executable_symbol_get_info_fn;
  const std::vector<std::string> names = TableNamesOf(executable);
  std::vector<Table> tables;
  for (const Agents::Gpu& gpu : agents_->gpus()) {
    std::optional<Table> table;
    for (const std::string& name : names) {
      hsa_executable_symbol_t symbol{};
      if (next.core.hsa_executable_get_symbol_by_name_fn(executable, name.c_str(), &gpu.handle,
                                                         &symbol) != HSA_STATUS_SUCCESS) {
        continue;
      }
      if (!table) {
        table = {.load = ++loads_,
                 .device = agents_->DeviceOf(gpu.handle),
                 .uuid = gpu.uuid.empty() ? "GPU " + std::to_string(gpu.ordinal) : gpu.uuid,
                 .architecture = gpu.architecture,
                 .origin = "a code object"};
        Describe(executable, gpu.handle, *table);
      }
      table->address = Ask<uint64_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
      table->bytes = Ask<uint32_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE);
      tables.push_back(*table);
      Seen& seen = seen_.try_emplace(gpu.architecture, Seen{gpu.pci_address, {}}).first->second;
      seen.tables.insert(name);
    }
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
