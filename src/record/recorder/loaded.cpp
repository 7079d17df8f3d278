#include "record/recorder/loaded.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <exception>

#include "base/loader.h"

namespace gpurec::recorder {
namespace {

template <class T>
T* At(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool FillsTable(uint64_t relocation_type) {
#ifdef __x86_64__
  return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
#else
  return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
#endif
}

}  // namespace

// `wanted` must not throw, since it runs under the loader's lock.
template <class Wanted>
std::optional<LoadedObject> LoadedObject::Find(Wanted wanted) {
  std::optional<LoadedObject> found;
  auto visit = [&](const dl_phdr_info& info) {
    if (info.dlpi_name != nullptr && wanted(LoadedObject(info))) found = LoadedObject(info);
    return int{found.has_value()};
  };
  ForEachLoaded([](dl_phdr_info* info, size_t /*size*/,
                   void* visitor) { return (*static_cast<decltype(visit)*>(visitor))(*info); },
                &visit);
  return found;
}

LoadedObject::Changes LoadedObject::CountChanges() {
  Changes changes;
  ForEachLoaded(
      [](dl_phdr_info* info, size_t /*size*/, void* out) {
        *static_cast<Changes*>(out) = {.loads = info->dlpi_adds, .unloads = info->dlpi_subs};
        return 1;
      },
      &changes);
  return changes;
}

void LoadedObject::KeepLoaded(const std::function<void()>& work) {
  std::exception_ptr thrown;
  Find([&](const LoadedObject& /*first*/) {
    try {
      work();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    return true;
  });
  if (thrown) std::rethrow_exception(thrown);
}

std::optional<LoadedObject> LoadedObject::Holding(uintptr_t address) {
  return Find([&](const LoadedObject& object) { return object.Holds(address); });
}

std::optional<LoadedObject> LoadedObject::Named(std::string_view base_name) {
  return Find([&](const LoadedObject& object) {
    const std::string_view path = object.name_;
    return path.substr(path.rfind('/') + 1) == base_name;
  });
}

std::string LoadedObject::Path() const {
  std::array<char, PATH_MAX> path{};
  return realpath(*name_ != '\0' ? name_ : "/proc/self/exe", path.data()) != nullptr ? path.data()
                                                                                     : name_;
}

bool LoadedObject::Holds(uintptr_t address) const { return IsIn(PT_LOAD, address); }

bool LoadedObject::IsIn(uint32_t segment_type, uintptr_t address) const {
  return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == segment_type && address - base_ - segment.p_vaddr < segment.p_memsz;
  });
}

void* LoadedObject::Resolve(const char* symbol) const {
  void* library = dlopen(name_, RTLD_LAZY | RTLD_NOLOAD);
  void* global = dlsym(RTLD_DEFAULT, symbol);  // Whatever the user preloads comes first.
  return global != nullptr || library == nullptr ? global : dlsym(library, symbol);
}

uintptr_t LoadedObject::Dynamic(int64_t tag) const {
  const auto segment = std::ranges::find(segments_, uint32_t{PT_DYNAMIC}, &ElfW(Phdr)::p_type);
  if (segment == segments_.end()) return 0;
  for (const auto* entry = At<ElfW(Dyn)>(base_ + segment->p_vaddr); entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// `visit` takes the symbol and the address of its slot.
template <class Visit>
void LoadedObject::ForEachImport(Visit visit) const {
  // Some loaders have added the base to these addresses, and some have not.
  const auto address_of = [this](int64_t tag) {
    const uintptr_t value = Dynamic(tag);
    return Holds(value) ? value : base_ + value;
  };
  const auto* symbols = At<ElfW(Sym)>(address_of(DT_SYMTAB));
  const auto* names = At<char>(address_of(DT_STRTAB));
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const ElfW(Rela) & relocation :
         std::span(At<ElfW(Rela)>(address_of(table)), Dynamic(size) / sizeof(ElfW(Rela)))) {
      if (FillsTable(ELF64_R_TYPE(relocation.r_info))) {
        visit(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, base_ + relocation.r_offset);
      }
    }
  }
}

void* LoadedObject::Target(const char* symbol) const {
  void* target = Resolve(symbol);  // It also waits for a loader that is still filling the slots.
  ForEachImport([&](std::string_view name, uintptr_t slot) {
    if (name != symbol) return;
    // Until a lazy call is first made, its slot points back into the object.
    const uintptr_t bound = __atomic_load_n(At<uintptr_t>(slot), __ATOMIC_ACQUIRE);
    if (bound != 0 && !Holds(bound)) target = At<void>(bound);
  });
  return target;
}

std::vector<const char*> LoadedObject::Imports(std::string_view prefix) const {
  std::vector<const char*> found;
  ForEachImport([&](const char* name, uintptr_t /*slot*/) {
    if (std::string_view(name).starts_with(prefix) && std::ranges::count(found, name) == 0) {
      found.push_back(name);
    }
  });
  return found;
}

bool LoadedObject::Redirect(std::string_view symbol, void* replacement) const {
  bool redirected = false;
  ForEachImport([&](std::string_view name, uintptr_t slot) {
    if (name == symbol) redirected |= Overwrite(slot, replacement);
  });
  return redirected;
}

bool LoadedObject::Overwrite(uintptr_t slot, void* value) const {
  // The loader protects only the whole pages of that segment.
  const auto page_bytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t page = slot / page_bytes * page_bytes;
  const bool read_only = IsIn(PT_GNU_RELRO, page + page_bytes - 1);
  if (read_only && mprotect(At<void>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(At<void*>(slot), value, __ATOMIC_RELEASE);
  if (read_only) mprotect(At<void>(page), page_bytes, PROT_READ);
  return true;
}

}  // namespace gpurec::recorder
