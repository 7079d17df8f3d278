// No device code runs. The kernels with which ROCr and HIP copy and fill, and those of
// tests/workloads/hip_kernels.hip, are written again here. Any other does nothing for 2 µs.

#include <amd_hsa_kernel_code.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "stand_ins/kfd/gpu.h"

namespace kfd {
namespace {

using namespace std::chrono_literals;
using Dispatch = hsa_kernel_dispatch_packet_t;

constexpr uint64_t kPageBytes = 4096;

// The symbols of the loaded code object that an address lies in.
class Symbols {
 public:
  explicit Symbols(uint64_t inside) : base_(inside & -kPageBytes) {
    while (std::memcmp(At<void>(base_), ELFMAG, SELFMAG) != 0) base_ -= kPageBytes;
    const Elf64_Ehdr& header = *At<Elf64_Ehdr>(base_);
    const std::span segments(At<Elf64_Phdr>(base_ + header.e_phoff), header.e_phnum);
    const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
    const auto table = [&](int64_t tag) {
      const Elf64_Dyn* entry = At<Elf64_Dyn>(base_ + dynamic->p_vaddr);
      while (entry->d_tag != tag) ++entry;
      return base_ + entry->d_un.d_ptr;
    };
    all_ = {At<Elf64_Sym>(table(DT_SYMTAB)), At<uint32_t>(table(DT_HASH))[1]};
    names_ = At<char>(table(DT_STRTAB));
  }

  std::string_view NameAt(uint64_t address) const {
    return names_ + std::ranges::find(all_, address - base_, &Elf64_Sym::st_value)->st_name;
  }

  // 0 if there is none.
  uint64_t AddressOf(std::string_view name) const {
    const auto found = std::ranges::find_if(
        all_, [&](const Elf64_Sym& symbol) { return name == names_ + symbol.st_name; });
    return found != all_.end() ? base_ + found->st_value : 0;
  }

 private:
  uint64_t base_;
  std::span<const Elf64_Sym> all_;
  const char* names_;
};

template <class Value = uint64_t>
Value Argument(const Dispatch& packet, size_t offset) {
  Value value{};
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(packet.kernarg_address) + offset,
              sizeof(value));
  return value;
}

void Copy(uint64_t to, uint64_t from, uint64_t bytes) {
  std::memmove(At<void>(to), At<void>(from), bytes);
}

void Fill(uint64_t to, uint64_t end, uint64_t pattern, uint64_t pattern_bytes) {
  for (; to < end; to += pattern_bytes) Copy(to, pattern, pattern_bytes);
}

// ROCr's three have no symbols, and differ in the registers that they use.
void RunKernelOfRocr(const Dispatch& packet) {
  const auto word = [&](size_t index) { return Argument(packet, index * sizeof(uint64_t)); };
  const uint32_t registers = At<amd_kernel_code_t>(packet.kernel_object)->compute_pgm_rsrc1 & 0x3ff;
  if (registers == (3 << 6 | 2)) {
    Copy(word(1), word(0), word(9) - word(1));
  } else if (registers == (2 << 6 | 2)) {
    Copy(word(1), word(0), word(5) - word(1));
  } else {
    Fill(word(0), word(2), reinterpret_cast<uintptr_t>(packet.kernarg_address) + 24, 4);
  }
}

void RunKernelOfHip(std::string_view name, const Dispatch& packet) {
  const auto wide = [&](size_t offset) { return Argument(packet, offset); };
  const auto narrow = [&](size_t offset) { return Argument<uint32_t>(packet, offset); };
  if (name == "__amd_rocclr_copyBuffer") {
    Copy(wide(8), wide(0), wide(16));
  } else if (name == "__amd_rocclr_fillBufferAligned") {
    Fill(wide(0), wide(24), wide(8), uint64_t{narrow(16)} * narrow(20));
  } else {
    Unsupported(name, 0);
  }
}

}  // namespace

std::string_view NameOfKernel(const Dispatch& packet) {
  const auto entry = At<amd_kernel_code_t>(packet.kernel_object)->kernel_code_entry_byte_offset;
  if (entry == sizeof(amd_kernel_code_t)) return {};
  const std::string_view descriptor = Symbols(packet.kernel_object).NameAt(packet.kernel_object);
  return descriptor.substr(0, descriptor.rfind(".kd"));
}

Ticks RunKernel(const Dispatch& packet) {
  const std::string_view name = NameOfKernel(packet);
  if (name == "spin") return 24h;
  if (name == "nap") return std::chrono::microseconds(Argument<uint32_t>(packet, 0));
  if (name.empty()) {
    RunKernelOfRocr(packet);
  } else if (name.starts_with("__amd_rocclr_")) {
    RunKernelOfHip(name, packet);
  } else if (name == "mix") {
    for (uint32_t& value : std::span(Argument<uint32_t*>(packet, 0), packet.grid_size_x)) {
      value = (value * 31) + Argument<uint32_t>(packet, 8);
    }
  } else if (const uint64_t counter =
                 Symbols(packet.kernel_object).AddressOf("__profc_" + std::string(name))) {
    *At<uint64_t>(counter) += packet.grid_size_x;  // It was compiled with counters.
  }
  return 2us;
}

}  // namespace kfd
