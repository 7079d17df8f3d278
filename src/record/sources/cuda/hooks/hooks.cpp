// Each entry point has two stubs. One is exported under the driver's name, for code that is linked
// to the driver, and leads to the next definition. The other is handed out in place of the driver's
// own address, by dlsym and cuGetProcAddress.
//
// This is loaded into every process of a run, and may be called before any constructor has run.

#include "record/sources/cuda/hooks/hooks.h"

#include <dlfcn.h>

#include <cstring>

using gpurec::cuda::hooks::Hooks;
using gpurec::cuda::hooks::Words;
using Dlsym = void* (*)(void* handle, const char* name);

extern "C" {
[[gnu::visibility("default")]] extern Hooks gpurec_cuda_hooks;

// NOLINTBEGIN(readability-identifier-naming): the assembly below names these.
[[gnu::visibility("hidden")]] extern char gpurec_stubs[];  // NOLINT(modernize-avoid-c-arrays)
[[gnu::visibility("hidden")]] void gpurec_enter();
[[gnu::visibility("hidden")]] extern void* gpurec_jumps[];  // NOLINT(modernize-avoid-c-arrays)
[[gnu::used]] int gpurec_dispatch(uint32_t stub, const Words& words);
[[gnu::used]] Dlsym gpurec_route(void* handle, const char* name);
// NOLINTEND(readability-identifier-naming)
}

// dlsym jumps to the function that is to answer. The answer for RTLD_NEXT and RTLD_DEFAULT depends
// on the return address, and so that must stay the caller's.
asm(R"(
  .pushsection .text
  .macro save operand
    pushq \operand
    .cfi_adjust_cfa_offset 8
  .endm

  .globl gpurec_dlsym
  .type gpurec_dlsym, @function
  .symver gpurec_dlsym, dlsym@GLIBC_2.2.5
  .symver gpurec_dlsym, dlsym@@GLIBC_2.34
gpurec_dlsym:
  .cfi_startproc
  endbr64
  save %rdi
  save %rsi
  save %rax
  call gpurec_route
  movq 8(%rsp), %rsi
  movq 16(%rsp), %rdi
  addq $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc

  .p2align 6
gpurec_enter:
  .cfi_startproc
  save %rax
  .rept 8
    save 72(%rsp)
  .endr
  .irp register, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    save \register
  .endr
  movl %eax, %edi
  movq %rsp, %rsi
  call gpurec_dispatch
  addq $120, %rsp
  .cfi_adjust_cfa_offset -120
  ret
  .cfi_endproc

  .set .Lstub, 0
  .macro stubs name
    .globl \name
    .type \name, @function
    .size \name, 16
    \name:
    .rept 2
      endbr64
      movl $.Lstub, %eax
      jmp *gpurec_jumps + 8 * .Lstub(%rip)
      .p2align 4
      .set .Lstub, .Lstub + 1
    .endr
  .endm

  .p2align 4
gpurec_stubs:
  .cfi_startproc
)"
#define ONE(role, call, suffix) "stubs " #call #suffix "\n"
#define UNREAD ONE
#define BOTH(role, call, version, per_thread) ONE(, call, version) ONE(, call, version##per_thread)
#define LATER(role, call, id, Parameters) BOTH(, call, , _ptsz)
#include "record/sources/cuda/api_list.inc"
    R"(
  stubs cuInit
  stubs cuGetProcAddress
  stubs cuGetProcAddress_v2
  .cfi_endproc

  .data
  .p2align 6
gpurec_jumps:
  .rept .Lstub
    .quad gpurec_enter
  .endr
  .popsection
)");

namespace gpurec::cuda::hooks {
namespace {

constexpr size_t kStubBytes = 16;
constexpr uint32_t kInit = kCalls;
constexpr int kSymbolNotFound = 302;  // As a CUresult.

constinit std::array<std::atomic<void*>, 2 * kNames.size()> targets{};  // By stub.

uint32_t Exported(uint32_t call) { return 2 * call; }
uint32_t HandedOut(uint32_t call) { return (2 * call) + 1; }
void* AddressOf(uint32_t stub) { return &gpurec_stubs[stub * kStubBytes]; }

Dlsym NextDlsym() {
  static constinit std::atomic<Dlsym> next = nullptr;
  if (next == nullptr) next = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return next;
}

// Not a tail call, since RTLD_NEXT must mean the libraries after this one.
[[gnu::noinline]] void* LookUp(void* handle, const char* name) {
  void* volatile const found = NextDlsym()(handle, name);
  return found;
}

// Null unless it is loaded. It then stays so.
void* TheDriver() {
  static constinit std::atomic<void*> driver = nullptr;
  if (driver == nullptr) driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver;
}

// The size of kNames if it is not there.
uint32_t CallNamed(const char* name) {
  if (name == nullptr || name[0] != 'c' || name[1] != 'u') return kNames.size();
  uint32_t call = 0;
  while (call < kNames.size() && std::strcmp(kNames[call], name) != 0) ++call;
  return call;
}

// Our stub, if `found` is the driver's own function. What another library defines stays as it is.
void* Wrap(uint32_t call, void* found) {
  void* driver = TheDriver();
  const bool drivers = driver != nullptr && LookUp(driver, kNames[call]) == found;
  dlerror();  // The program's own look-up has not failed.
  if (!drivers) return found;
  targets[HandedOut(call)] = found;
  gpurec_cuda_hooks.reached = true;
  return AddressOf(HandedOut(call));
}

void* DlsymOfEntryPoint(void* handle, const char* name) {
  const uint32_t call = CallNamed(name);
  void* found = LookUp(handle, name);
  if (found != AddressOf(Exported(call))) return found != nullptr ? Wrap(call, found) : nullptr;
  // Our export must not make a program believe in a driver, or a function, that is not there.
  return LookUp(RTLD_NEXT, name) != nullptr ? found : nullptr;
}

// `name` has no suffix, and the driver has chosen among the versions that it exports.
void WrapProcAddress(const char* name, void*& found) {
  const size_t length = std::strlen(name);
  for (uint32_t call = 0; call < kNames.size(); ++call) {
    const char* symbol = kNames[call];
    if (std::strncmp(symbol, name, length) == 0 && (symbol[length] == 0 || symbol[length] == '_')) {
      found = Wrap(call, found);
    }
  }
}

[[gnu::cold, gnu::noinline]] int DispatchRarely(uint32_t stub, const Words& words) {
  const uint32_t call = stub / 2;
  if (targets[stub] == nullptr) {
    void* next = LookUp(RTLD_NEXT, kNames[call]);
    // The caller's driver may be outside the global scope, or one that it loads on first use.
    void* driver = next == nullptr ? dlopen("libcuda.so.1", RTLD_LAZY) : nullptr;
    if (driver != nullptr) next = LookUp(driver, kNames[call]);
    if (next == nullptr) return kSymbolNotFound;
    targets[stub] = next;
    gpurec_cuda_hooks.reached = true;
  }
  const auto target = reinterpret_cast<Function>(targets[stub].load());
  const Handler handler = gpurec_cuda_hooks.handler;
  if (call < kCalls && handler != nullptr) return handler(call, target, words);
  const int status = Forward(target, words);
  if (call <= kInit || status != 0) return status;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  void*& found = *reinterpret_cast<void**>(words[1]);
  if (found != nullptr) WrapProcAddress(reinterpret_cast<const char*>(words[0]), found);
  // NOLINTEND(performance-no-int-to-ptr)
  return status;
}

void Divert(uint32_t call, Function target, void* function) {
  if (function == nullptr) function = reinterpret_cast<void*>(gpurec_enter);
  for (const uint32_t stub : {Exported(call), HandedOut(call)}) {
    const std::atomic_ref jump(gpurec_jumps[stub]);
    if (targets[stub] == reinterpret_cast<void*>(target) && jump != function) jump = function;
  }
}

}  // namespace
}  // namespace gpurec::cuda::hooks

using namespace gpurec::cuda::hooks;

constinit Hooks gpurec_cuda_hooks{nullptr, false, kCalls, Divert};

int gpurec_dispatch(uint32_t stub, const Words& words) {
  const auto target = reinterpret_cast<Function>(targets[stub].load(std::memory_order_relaxed));
  if (target == nullptr || stub >= Exported(kCalls)) [[unlikely]] {
    return DispatchRarely(stub, words);
  }
  const Handler handler = gpurec_cuda_hooks.handler.load(std::memory_order_acquire);
  return handler != nullptr ? handler(stub / 2, target, words) : Forward(target, words);
}

Dlsym gpurec_route(void* handle, const char* name) {
  const uint32_t call = CallNamed(name);
  if (call == kNames.size()) return NextDlsym();
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) return DlsymOfEntryPoint;
  // The caller's own scope decides, and if that gives our export, there is something behind it.
  void* driver = TheDriver();
  const bool defined =
      LookUp(RTLD_NEXT, name) != nullptr || (driver != nullptr && LookUp(driver, name) != nullptr);
  return defined ? NextDlsym() : DlsymOfEntryPoint;
}
