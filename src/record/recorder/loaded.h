#pragma once

#include <link.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpurec::recorder {

// The program or one of its libraries, as the loader has mapped it.
// Threads: any; finding one takes the loader's lock. May throw std::bad_alloc.
class LoadedObject {
 public:
  struct Changes {
    uint64_t loads = 0;
    uint64_t unloads = 0;
  };

  static Changes CountChanges();
  static std::optional<LoadedObject> Holding(uintptr_t address);
  static std::optional<LoadedObject> Named(std::string_view base_name);

  // Runs `work` while no library can be unloaded. It must not load one, and should be brief.
  static void KeepLoaded(const std::function<void()>& work);

  uintptr_t base() const { return base_; }
  std::string Path() const;
  bool Holds(uintptr_t address) const;

  // The definition that the object's own calls to `symbol` reach, or null. It then stays loaded.
  void* Resolve(const char* symbol) const;

  // The same, but for a call that is already bound it is where that goes now, whatever has been
  // loaded or redirected since.
  void* Target(const char* symbol) const;

  // The symbols that it reaches through its import tables and that start in this way, each once.
  std::vector<const char*> Imports(std::string_view prefix) const;

  // Sends the calls that it makes to `symbol` in another object to `replacement`. False if it
  // makes none.
  bool Redirect(std::string_view symbol, void* replacement) const;

 private:
  explicit LoadedObject(const dl_phdr_info& info)
      : name_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  template <class Wanted>
  static std::optional<LoadedObject> Find(Wanted wanted);

  template <class Visit>
  void ForEachImport(Visit visit) const;

  bool IsIn(uint32_t segment_type, uintptr_t address) const;
  uintptr_t Dynamic(int64_t tag) const;
  bool Overwrite(uintptr_t slot, void* value) const;

  const char* name_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace gpurec::recorder
