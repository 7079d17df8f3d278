#include "record/sources/symbols/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <functional>
#include <utility>

#include "base/symbol.h"

namespace gpurec::symbols {

// What lies at each stretch of addresses. elfutils would go through all of a library for each
// address, which for a large one would hold up the rings for seconds.
template <class Value>
class AddressIndex {  // NOLINT(misc-use-internal-linkage): Library has members of it.
 public:
  void Add(Dwarf_Addr start, Dwarf_Addr end, const Value& value) {
    // The linker moves code that it has dropped to address 0 or 1.
    if (start > 1 && start < end) spans_.push_back({start, end, value});
    sorted_ = false;
  }

  // Of several that start at one address, the first that was added.
  Value* Find(Dwarf_Addr address) {
    if (!std::exchange(sorted_, true))
      std::ranges::stable_sort(spans_, std::greater(), &Span::start);
    const auto at = std::ranges::lower_bound(spans_, address, std::greater(), &Span::start);
    return at != spans_.end() && address < at->end ? &at->value : nullptr;
  }

 private:
  struct Span {
    Dwarf_Addr start;
    Dwarf_Addr end;
    Value value;
  };

  std::vector<Span> spans_;
  bool sorted_ = false;
};

struct Symbols::Elfutils {
  void* library;
  GPUREC_VENDOR_FUNCTION(begin, dwfl_begin);
  GPUREC_VENDOR_FUNCTION(end, dwfl_end);
  GPUREC_VENDOR_FUNCTION(report, dwfl_report_elf);
  GPUREC_VENDOR_FUNCTION(end_report, dwfl_report_end);
  GPUREC_VENDOR_FUNCTION(find_elf, dwfl_build_id_find_elf);
  GPUREC_VENDOR_FUNCTION(find_debug_file, dwfl_standard_find_debuginfo);
  GPUREC_VENDOR_FUNCTION(count_symbols, dwfl_module_getsymtab);
  GPUREC_VENDOR_FUNCTION(symbol, dwfl_module_getsym_info);
  GPUREC_VENDOR_FUNCTION(next_unit, dwfl_module_nextcu);
  GPUREC_VENDOR_FUNCTION(holds, dwarf_haspc);
  GPUREC_VENDOR_FUNCTION(next_range, dwarf_ranges);
  GPUREC_VENDOR_FUNCTION(child, dwarf_child);
  GPUREC_VENDOR_FUNCTION(sibling, dwarf_siblingof);
  GPUREC_VENDOR_FUNCTION(tag, dwarf_tag);
  GPUREC_VENDOR_FUNCTION(attribute, dwarf_attr_integrate);
  GPUREC_VENDOR_FUNCTION(text, dwarf_formstring);
  GPUREC_VENDOR_FUNCTION(number, dwarf_formudata);
  GPUREC_VENDOR_FUNCTION(line_at, dwarf_getsrc_die);
  GPUREC_VENDOR_FUNCTION(line_number, dwarf_lineno);
  GPUREC_VENDOR_FUNCTION(line_file, dwarf_linesrc);
  GPUREC_VENDOR_FUNCTION(files, dwarf_getsrcfiles);
  GPUREC_VENDOR_FUNCTION(file, dwarf_filesrc);
  Dwfl_Callbacks callbacks{.find_elf = find_elf, .find_debuginfo = find_debug_file};
};

class Symbols::Library {
 public:
  Library(const Elfutils& dw, const std::string& path)
      : dw_(dw), session_(dw.begin(&dw.callbacks), dw.end) {
    if (!session_) return;
    module_ = dw.report(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dw.end_report(session_.get(), nullptr, nullptr);
    if (module_ == nullptr) return;
    ListSymbols();
    // Not through the table of addresses, which clang leaves out.
    for (Dwarf_Die* unit = nullptr; (unit = dw.next_unit(module_, unit, &bias_)) != nullptr;) {
      AddRanges(unit, unit, units_);
    }
  }

  std::vector<event::Symbol> Find(Dwarf_Addr address) {
    if (module_ == nullptr) return {};
    paths_.clear();
    const char** name = symbols_.Find(address);
    std::vector<event::Symbol> symbols{{.function = Text(name != nullptr ? *name : nullptr)}};
    address -= bias_;
    Dwarf_Die** found = units_.Find(address);
    if (found == nullptr) return symbols;
    Dwarf_Die* unit = *found;
    const auto [functions, is_new] = functions_.try_emplace(unit);
    if (is_new) ListFunctions(*unit, 0, functions->second);
    if (const Dwarf_Die* function = functions->second.Find(address)) {
      AddInlined(unit, *function, address, 0, symbols);
    }
    Dwarf_Line* line = dw_.line_at(unit, address);
    if (int number = 0; line != nullptr && dw_.line_number(line, &number) == 0) {
      symbols.back().line = static_cast<uint32_t>(number);
      symbols.back().file = PathOf(unit, dw_.line_file(line, nullptr, nullptr));
    }
    return symbols;
  }

 private:
  static constexpr int kMaxNesting = 128;

  static std::string_view Text(const char* text) {
    return std::string_view(text != nullptr ? text : "").substr(0, event::Name::kMaxBytes);
  }

  // From the end, where the global names are.
  void ListSymbols() {
    for (int index = dw_.count_symbols(module_) - 1; index > 0; --index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name = dw_.symbol(module_, index, &symbol, &start, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
        symbols_.Add(start, start + symbol.st_size, name);
      }
    }
  }

  template <class Value>
  void AddRanges(Dwarf_Die* scope, const Value& value, AddressIndex<Value>& index) const {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dw_.next_range(scope, at, &base, &start, &end)) > 0;) {
      index.Add(start, end, value);
    }
  }

  // A function may lie in a class that is local to another, as a lambda's does.
  // NOLINTNEXTLINE(misc-no-recursion): to a bounded depth.
  void ListFunctions(Dwarf_Die parent, int depth, AddressIndex<Dwarf_Die>& functions) const {
    Dwarf_Die scope;
    if (depth == kMaxNesting || dw_.child(&parent, &scope) != 0) return;
    for (int more = 0; more == 0; more = dw_.sibling(&scope, &scope)) {
      const int tag = dw_.tag(&scope);
      if (tag == DW_TAG_subprogram) AddRanges(&scope, scope, functions);
      if (tag != DW_TAG_inlined_subroutine) ListFunctions(scope, depth + 1, functions);
    }
  }

  // True once a scope under `parent` holds the address. A block need not say where it is.
  // NOLINTNEXTLINE(misc-no-recursion): to a bounded depth.
  bool AddInlined(Dwarf_Die* unit, Dwarf_Die parent, Dwarf_Addr address, int depth,
                  std::vector<event::Symbol>& symbols) {
    Dwarf_Die scope;
    if (depth == kMaxNesting || dw_.child(&parent, &scope) != 0) return false;
    for (int more = 0; more == 0; more = dw_.sibling(&scope, &scope)) {
      const bool holds = dw_.holds(&scope, address) == 1;
      const bool inlined = dw_.tag(&scope) == DW_TAG_inlined_subroutine;
      if (holds && inlined && symbols.size() < event::Symbol::kMaxInlined) {
        symbols.back().line = static_cast<uint32_t>(NumberOf(&scope, DW_AT_call_line));
        symbols.back().file = FileOf(unit, NumberOf(&scope, DW_AT_call_file));
        symbols.push_back({.function = NameOf(&scope)});
      }
      if (((holds || !inlined) && AddInlined(unit, scope, address, depth + 1, symbols)) || holds)
        return true;
    }
    return false;
  }

  std::string_view TextOf(Dwarf_Die* scope, unsigned name) const {
    Dwarf_Attribute value;
    return Text(dw_.text(dw_.attribute(scope, name, &value)));
  }

  Dwarf_Word NumberOf(Dwarf_Die* scope, unsigned name) const {
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    return dw_.number(dw_.attribute(scope, name, &value), &number) == 0 ? number : 0;
  }

  std::string_view NameOf(Dwarf_Die* scope) const {
    const std::string_view mangled = TextOf(scope, DW_AT_linkage_name);
    return mangled.empty() ? TextOf(scope, DW_AT_name) : mangled;
  }

  std::string_view FileOf(Dwarf_Die* unit, size_t index) {
    Dwarf_Files* files = nullptr;
    size_t count = 0;
    if (dw_.files(unit, &files, &count) != 0 || index >= count) return {};
    return PathOf(unit, dw_.file(files, index, nullptr, nullptr));
  }

  std::string_view PathOf(Dwarf_Die* unit, const char* file) {
    const std::string_view path = Text(file);
    const std::string_view directory = TextOf(unit, DW_AT_comp_dir);
    if (path.empty() || path.starts_with('/') || !directory.starts_with('/')) return path;
    return paths_.emplace_back(JoinPath(directory, path));
  }

  const Elfutils& dw_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr bias_ = 0;
  AddressIndex<const char*> symbols_;
  AddressIndex<Dwarf_Die*> units_;
  std::map<Dwarf_Die*, AddressIndex<Dwarf_Die>> functions_;  // Of the units looked into so far.
  std::deque<std::string> paths_;
};

// Not on first use: that comes in the middle of a process's chunk, where no note can be written.
Symbols::Symbols(sources::CollectorSide side) : side_(std::move(side)) {}

const char* Symbols::Start() {
  unsetenv("DEBUGINFOD_URLS");  // A download would hold up the rings.
  try {
    const std::string path = JoinPath(side_.library_folder, "elfutils/libelfutils.so");
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) throw Error(dlerror());
    elfutils_ = std::make_unique<Elfutils>(library);
  } catch (const Error& error) {
    refusal_ =
        std::string("native frames have no names, because a part of gpurec cannot be used: ") +
        error.what() + "; install gpurec again";
    return refusal_.c_str();
  }
  side_.collector.SetSymbolizer(std::bind_front(&Symbols::Find, this));
  return nullptr;
}

Symbols::~Symbols() = default;

std::vector<event::Symbol> Symbols::Find(const std::string& library, uint32_t offset) {
  constexpr size_t kMaxOpen = 256;
  struct stat status{};
  if (stat(library.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (libraries_.size() == kMaxOpen) libraries_.clear();
  // A program may build a library again under the same name.
  const std::string key =
      library + '\0' + std::to_string(status.st_ino) + '.' + std::to_string(status.st_mtim.tv_nsec);
  std::unique_ptr<Library>& opened = libraries_[key];
  if (!opened) opened = std::make_unique<Library>(*elfutils_, library);
  return opened->Find(offset);
}

std::unique_ptr<sources::Source> InCollector(const sources::CollectorSide& side) {
  return std::make_unique<Symbols>(side);
}

}  // namespace gpurec::symbols
