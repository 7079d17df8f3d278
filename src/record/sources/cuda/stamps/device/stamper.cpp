#include "record/sources/cuda/stamps/device/stamper.h"

#include <sys/mman.h>
#include <unistd.h>

#include "record/recorder/guest.h"
#include "record/sources/cuda/stamps/device/kernels.h"

namespace gpurec::cuda::stamps {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
static_assert(ProgressMark::kSlots == ring::kProgressWords);

}  // namespace

Stamper::Stamper(const Tools& tools) : tools_(tools) {
  const Api& api = tools.api;
  const BesideCaptures relaxed(tools.driver);
  const recorder::KeepErrno keep_errno;
  Must(api.get_context_id(nullptr, &context_id_), "name the context");
  CUmodule module = nullptr;
  Must(api.load_module(&module, kKernels), "compile gpurec's kernels");
  for (const auto& [kernel, name] : {std::pair(&stamp_, "gpurec_stamp"),
                                     {&bracket_, "gpurec_bracket"},
                                     {&empty_, "gpurec_empty"}}) {
    Must(api.find_function(kernel, module, name), "find gpurec's kernels");
    Must(api.load_function(*kernel), "load gpurec's kernels");
  }
  Must(api.allocate(&device_, kWords * kWordBytes), "allocate 1 MiB");
  host_.WithholdFromChildren();
  host_on_device_ = Pin(host_.bytes());
  PlaceMarks();
}

CUdeviceptr Stamper::Pin(std::span<uint8_t> memory) const {
  CUdeviceptr address = 0;
  Must(tools_.api.pin(memory.data(), memory.size(), CU_MEMHOSTREGISTER_DEVICEMAP), "pin memory");
  Must(tools_.api.get_device_address(&address, memory.data(), 0), "map pinned memory");
  return address;
}

// An address can be pinned only once, and is unpinned with its context. So each context gets a
// mapping of its own of the same shared pages.
void Stamper::PlaceMarks() {
  marks_ = tools_.recorder.ProgressWords();
  const auto page = static_cast<size_t>(getpagesize());
  const size_t offset = reinterpret_cast<uintptr_t>(marks_.data()) % page;
  const size_t bytes = (offset + marks_.size_bytes() + page - 1) / page * page;
  void* alias =
      mremap(reinterpret_cast<uint8_t*>(marks_.data()) - offset, 0, bytes, MREMAP_MAYMOVE);
  try {
    if (alias == MAP_FAILED) throw SystemError("map the ring again", errno);
    marks_on_device_ = Pin({static_cast<uint8_t*>(alias), bytes}) + offset;
  } catch (const Error& error) {
    tools_.recorder.Advise(std::string("the GPU cannot write to the ring, so a kill loses its last "
                                       "50 ms of progress; put the rings in /dev/shm: ") +
                           error.what());
    own_marks_ = arena_.Lend(ProgressMark::kSlots);
    marks_ = {reinterpret_cast<std::atomic<uint64_t>*>(HostWords() + own_marks_->first),
              ProgressMark::kSlots};
    marks_on_device_ = host_on_device_ + (own_marks_->first * kWordBytes);
  }
}

bool Stamper::IsCurrent() const {
  unsigned long long id = 0;
  return tools_.api.get_context_id(nullptr, &id) == CUDA_SUCCESS && id == context_id_;
}

Stamper::Lease Stamper::Lend(size_t stamps) {
  Lease lease = arena_.Lend(kFirstStamp + stamps);
  if (lease) {
    HostWord(lease->first + kClosed).store(0, std::memory_order_relaxed);
    HostWord(lease->first + kGate).store(0, std::memory_order_release);
  }
  return lease;
}

std::span<const uint64_t> Stamper::Stamps(const Lease& lease) const {
  return std::span(HostWords() + lease->first, lease->count).subspan(kFirstStamp);
}

CUdeviceptr Stamper::AddressOfStamp(const Lease& lease, size_t index) const {
  return device_ + ((lease->first + kFirstStamp + index) * kWordBytes);
}

template <class... Arguments>
bool Stamper::Launch(CUfunction kernel, unsigned threads, CUstream stream,
                     Arguments... arguments) const {
  static_assert(((sizeof(Arguments) == kWordBytes) && ...));
  std::array<void*, sizeof...(Arguments) + 1> pointers{&arguments...};
  return tools_.api.launch(kernel, 1, 1, 1, threads, 1, 1, 0, stream, pointers.data(), nullptr) ==
         CUDA_SUCCESS;
}

bool Stamper::Stamp(CUstream stream, const Lease& lease) const {
  return Launch(stamp_, 1, stream, AddressOfStamp(lease, 0));
}

bool Stamper::Gate(CUstream stream, const Lease& lease) const {
  return Launch(bracket_, 1, stream, AddressOfStamp(lease, 0),
                host_on_device_ + ((lease->first + kGate) * kWordBytes), uint64_t{0},
                kGateLimit.count(), kGateLinger.count(), uint64_t{0});
}

bool Stamper::LaunchEmpty(CUstream stream) const { return Launch(empty_, 1, stream); }

bool Stamper::Mark(CUstream stream, ProgressMark mark) const {
  const CUdeviceptr address = marks_on_device_ + (mark.slot * kWordBytes);
  return tools_.api.write_word(stream, address, mark.word, CU_STREAM_WRITE_VALUE_DEFAULT) ==
         CUDA_SUCCESS;
}

bool Stamper::Close(CUstream stream, const Lease& from, const Lease& to, ProgressMark mark) const {
  const CUdeviceptr on_host = host_on_device_ + (to->first * kWordBytes);
  return Launch(bracket_, kCloseThreads, stream, on_host + (kClosed * kWordBytes),
                on_host + (kFirstStamp * kWordBytes), AddressOfStamp(from, 0),
                to->count - kFirstStamp, marks_on_device_ + (mark.slot * kWordBytes), mark.word);
}

}  // namespace gpurec::cuda::stamps
