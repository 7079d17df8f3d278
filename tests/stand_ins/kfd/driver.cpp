// What the runtime sees: /dev/kfd and its ioctls, the topology in sysfs, and libdrm's calls.

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "stand_ins/kfd/gpu.h"

namespace kfd {
namespace {

using namespace std::chrono_literals;

// As topology.cmake has them.
constexpr std::array<uint32_t, 2> kGpuIds{1001, 1002};
constexpr uint64_t kMemoryBytes = uint64_t{16} << 30;

constexpr uint64_t kDoorbellBytes = 8192;
constexpr unsigned kRuntimeEnable = 0x25;  // These are newer than some systems' headers.
constexpr unsigned kAvailableMemory = 0x23;
constexpr unsigned kSvm = 0x20;

std::chrono::nanoseconds SinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// One process's opening of the driver. All memory lies in one sparse file.
// Ownership: never destroyed. Threads: any.
class Driver {
 public:
  Driver() {
    if (ftruncate(memory_, int64_t{1} << 44) != 0) Unsupported("so large a file", 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { Run(); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  int Open() const { return fcntl(memory_, F_DUPFD_CLOEXEC, 0); }

  // Gives an errno.
  int Control(unsigned number, void* given) {
    if (getpid() != owner_) return EBADF;
    const auto with = [&]<class Arguments>(int (Driver::*handler)(Arguments&)) {
      return (this->*handler)(*static_cast<Arguments*>(given));
    };
    switch (number) {
      case _IOC_NR(AMDKFD_IOC_GET_VERSION):  // The first whose events have an age.
        *static_cast<kfd_ioctl_get_version_args*>(given) = {1, 14};
        return 0;
      case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): return with(&Driver::ReadClocks);
      case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW): return with(&Driver::ListApertures);
      case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): return with(&Driver::Allocate);
      case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU): return with(&Driver::Free);
      case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
      case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): return with(&Driver::Map);
      case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return with(&Driver::CreateQueue);
      case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): return with(&Driver::DestroyQueue);
      case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return with(&Driver::CreateEvent);
      case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return with(&Driver::WaitForEvents);
      case _IOC_NR(AMDKFD_IOC_SET_EVENT):
        Raise(static_cast<kfd_ioctl_set_event_args*>(given)->event_id);
        return 0;
      case kAvailableMemory: *static_cast<uint64_t*>(given) = kMemoryBytes; return 0;
      case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
      case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS):
      case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
      case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
      case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
      case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
      case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
      case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
      case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
      case kRuntimeEnable:
      case kSvm: return 0;
      default: return EINVAL;
    }
  }

  void Raise(uint32_t event) {
    const std::scoped_lock lock(events_mutex_);
    ++ages_.at(event);
    raised_.notify_all();
  }

 private:
  // A doorbell is only a store, so the rings are polled: less often the longer they are still.
  void Run() {
    pthread_setname_np(pthread_self(), "mock-gpu");
    prctl(PR_SET_TIMERSLACK, 1000);
    for (auto pause = 10us;; pause = std::min(pause + (pause / 4), 2000us)) {
      std::unique_lock lock(mutex_);
      bool worked = false;
      for (const auto& [id, engine] : engines_) worked |= engine->Step();
      if (worked || awaited_.wait_for(lock, pause) == std::cv_status::no_timeout) pause = 10us;
    }
  }

  // NOLINTBEGIN(readability-convert-member-functions-to-static): all handlers have one form.
  int ReadClocks(kfd_ioctl_get_clock_counters_args& clocks) {
    const auto now = SinceBoot();
    clocks.gpu_clock_counter = Now().count();
    clocks.cpu_clock_counter = clocks.system_clock_counter = static_cast<uint64_t>(now.count());
    clocks.system_clock_freq = std::nano::den;
    return 0;
  }

  int ListApertures(kfd_ioctl_get_process_apertures_new_args& list) {
    auto* next = At<kfd_process_device_apertures>(list.kfd_process_device_apertures_ptr);
    for (const uint32_t gpu : kGpuIds) {
      *next++ = {.lds_base = uint64_t{1} << 48,
                 .lds_limit = (uint64_t{1} << 48) + UINT32_MAX,
                 .scratch_base = uint64_t{2} << 48,
                 .scratch_limit = (uint64_t{2} << 48) + UINT32_MAX,
                 .gpuvm_base = 0x10000,
                 .gpuvm_limit = (uint64_t{1} << 47) - 1,
                 .gpu_id = gpu,
                 .pad = 0};
    }
    list.num_of_nodes = kGpuIds.size();
    return 0;
  }

  int Map(kfd_ioctl_map_memory_to_gpu_args& map) {
    map.n_success = map.n_devices;
    return 0;
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  int Allocate(kfd_ioctl_alloc_memory_of_gpu_args& block) {
    if (block.size > kMemoryBytes) return ENOMEM;
    const std::scoped_lock lock(mutex_);
    block.handle = block.mmap_offset = used_;
    blocks_[used_] = block.size;
    used_ += (block.size + kDoorbellBytes) & -kDoorbellBytes;
    return 0;
  }

  int Free(kfd_ioctl_free_memory_of_gpu_args& block) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.extract(block.handle);
    if (!found) return EINVAL;
    fallocate(memory_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(found.key()),
              static_cast<off_t>(found.mapped()));
    return 0;
  }

  int CreateQueue(kfd_ioctl_create_queue_args& queue) {
    const std::scoped_lock lock(mutex_);
    queue.queue_id = ++queues_;
    queue.doorbell_offset = queue.queue_id * sizeof(uint64_t) % kDoorbellBytes;
    engines_[queue.queue_id] = queue.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL
                                   ? MakeComputeEngine(queue)
                                   : MakeCopyEngine(queue);
    return 0;
  }

  int DestroyQueue(kfd_ioctl_destroy_queue_args& queue) {
    const std::scoped_lock lock(mutex_);
    return engines_.erase(queue.queue_id) == 1 ? 0 : EINVAL;
  }

  int CreateEvent(kfd_ioctl_create_event_args& event) {
    const std::scoped_lock lock(events_mutex_);
    if (ages_.size() == KFD_SIGNAL_EVENT_LIMIT) return ENOSPC;
    event.event_id = event.event_slot_index = event.event_trigger_data =
        static_cast<uint32_t>(ages_.size());
    event.event_page_offset = kDoorbellBytes;
    ages_.push_back(1);
    return 0;
  }

  // An entry starts with the age that its waiter last saw, and an event ages as it is raised.
  int WaitForEvents(kfd_ioctl_wait_events_args& wait) {
    const std::span events(At<kfd_event_data>(wait.events_ptr), wait.num_events);
    const auto seen = [](kfd_event_data& event) -> uint64_t& {
      return *reinterpret_cast<uint64_t*>(&event);
    };
    awaited_.notify_one();
    std::unique_lock lock(events_mutex_);
    std::vector<uint64_t> before;
    for (kfd_event_data& event : events) {
      before.push_back(seen(event) != 0 ? seen(event) : ages_.at(event.event_id));
    }
    const bool raised = raised_.wait_for(lock, std::chrono::milliseconds(wait.timeout), [&] {
      return !std::ranges::equal(
          events, before, {}, [&](const kfd_event_data& event) { return ages_[event.event_id]; });
    });
    for (kfd_event_data& event : events) {
      if (seen(event) != 0) seen(event) = ages_[event.event_id];
    }
    wait.wait_result = raised ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
  }

  pid_t owner_ = getpid();
  int memory_ = memfd_create("mock-gpu", MFD_CLOEXEC);

  std::mutex mutex_;
  std::condition_variable awaited_;
  std::map<uint32_t, std::unique_ptr<Engine>> engines_;
  std::map<uint64_t, uint64_t> blocks_;
  uint64_t used_ = kDoorbellBytes;
  uint32_t queues_ = 0;

  std::mutex events_mutex_;
  std::condition_variable raised_;
  std::vector<uint64_t> ages_{1};
};

Driver& TheDriver() {
  static Driver& driver = *new Driver;
  return driver;
}

template <class Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// The topology is a folder beside this library.
std::string Redirect(std::string_view path) {
  constexpr std::string_view kSysfs = "/sys/devices/virtual/kfd/kfd/";
  if (!path.starts_with(kSysfs)) return std::string(path);
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&Redirect), &self);
  const std::string library = self.dli_fname;
  return library.substr(0, library.rfind('/') + 1).append(path.substr(kSysfs.size()));
}

}  // namespace

Ticks Now() { return std::chrono::duration_cast<Ticks>(SinceBoot() + 1h); }

void RaiseEvent(uint32_t id) { TheDriver().Raise(id); }

void Log(std::string_view what, std::string_view name, uint64_t amount) {
  static const char* const path = std::getenv("KFD_LOG");
  if (path == nullptr) return;
  static const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  dprintf(file, "%s %s %lu\n", std::string(what).c_str(), std::string(name).c_str(), amount);
}

void Unsupported(std::string_view what, uint64_t code) {
  std::fprintf(stderr, "mock GPU: unsupported: %s (%lu)\n", std::string(what).c_str(), code);
  std::abort();
}

}  // namespace kfd

// NOLINTBEGIN(cert-dcl50-cpp,modernize-avoid-variadic-functions,readability-inconsistent-declaration-parameter-name)
extern "C" {

int open(const char* path, int flags, ...) {
  if (std::strcmp(path, "/dev/kfd") == 0 || std::string_view(path).starts_with("/dev/dri/render")) {
    return kfd::TheDriver().Open();
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

int access(const char* path, int mode) noexcept {
  return std::strcmp(path, "/dev/kfd") == 0 ? 0 : faccessat(AT_FDCWD, path, mode, 0);
}

FILE* fopen(const char* path, const char* mode) {
  static auto* const real = kfd::Real<FILE*(const char*, const char*)>("fopen");
  return real(kfd::Redirect(path).c_str(), mode);
}

DIR* opendir(const char* path) {
  static auto* const real = kfd::Real<DIR*(const char*)>("opendir");
  return real(kfd::Redirect(path).c_str());
}

int ioctl(int file, unsigned long request, ...) noexcept {
  static auto* const real = kfd::Real<int(int, unsigned long, ...)>("ioctl");
  va_list rest;
  va_start(rest, request);
  void* given = va_arg(rest, void*);
  va_end(rest);
  if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE) return real(file, request, given);
  errno = kfd::TheDriver().Control(_IOC_NR(request), given);
  return errno == 0 ? 0 : -1;
}

int drmOpenRender(int /*minor*/) { return kfd::TheDriver().Open(); }

int drmClose(int file) { return close(file); }

int amdgpu_device_initialize(int /*file*/, uint32_t* /*major*/, uint32_t* /*minor*/,
                             amdgpu_device_handle* device) {
  *device = reinterpret_cast<amdgpu_device_handle>(&kfd::TheDriver());
  return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle /*device*/) { return 0; }

int amdgpu_device_get_fd(amdgpu_device_handle /*device*/) { return kfd::TheDriver().Open(); }

const char* amdgpu_get_marketing_name(amdgpu_device_handle /*device*/) { return "Mock MI210"; }

int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
  *info = {};
  info->family_id = AMDGPU_FAMILY_AI;
  info->gpu_counter_freq = kfd::Ticks::period::den / 1000;
  return 0;
}
}
// NOLINTEND(cert-dcl50-cpp,modernize-avoid-variadic-functions,readability-inconsistent-declaration-parameter-name)
