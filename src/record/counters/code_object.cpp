#include "record/counters/code_object.h"

#include <elf.h>

#include <algorithm>

namespace gpurec::counters {
namespace {

std::string_view Slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return {};
  return bytes.substr(offset, size);
}

template <class Entry>
std::vector<Entry> Entries(std::string_view bytes) {
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

class Elf {
 public:
  explicit Elf(ByteView image) : image_(reinterpret_cast<const char*>(image.data()), image.size()) {
    const auto headers = Entries<Elf64_Ehdr>(Slice(image_, 0, sizeof(Elf64_Ehdr)));
    if (headers.empty() || !image_.starts_with(ELFMAG) || image_[EI_CLASS] != ELFCLASS64) return;
    const Elf64_Ehdr& header = headers.front();
    const auto read = [&](uint64_t count) {
      return Entries<Elf64_Shdr>(Slice(image_, header.e_shoff, count * sizeof(Elf64_Shdr)));
    };
    // A cubin has several sections for each kernel. Numbers too large for the header are in the
    // first section's.
    const auto first = read(1);
    if (first.empty() || header.e_shoff == 0) return;
    sections_ = read(header.e_shnum != 0 ? header.e_shnum : first.front().sh_size);
    names_ = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.front().sh_link;
  }

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  std::string_view NameOf(const Elf64_Shdr& section) const { return Text(names_, section.sh_name); }

  std::string_view BytesOf(const Elf64_Shdr& section) const {
    return section.sh_type != SHT_NOBITS ? Slice(image_, section.sh_offset, section.sh_size) : "";
  }

  std::string_view Text(uint32_t table, uint32_t offset) const {
    if (table >= sections_.size()) return {};
    std::string_view texts = BytesOf(sections_[table]);
    texts.remove_prefix(std::min<size_t>(offset, texts.size()));
    return texts.substr(0, texts.find('\0'));
  }

 private:
  std::string_view image_;
  std::vector<Elf64_Shdr> sections_;
  uint32_t names_ = 0;
};

}  // namespace

std::shared_ptr<const Coverage> ReadCoverage(ByteView image) {
  const Elf elf(image);
  Coverage coverage;
  for (const Elf64_Shdr& section : elf.sections()) {
    const std::string_view name = elf.NameOf(section);
    if (name != "__llvm_covmap" && name != "__llvm_covfun") continue;
    std::string& bytes = name == "__llvm_covmap" ? coverage.files : coverage.regions;
    if (bytes.size() + section.sh_size > image.size()) return nullptr;
    bytes.resize((bytes.size() + 7) / 8 * 8);
    bytes += elf.BytesOf(section);
  }
  if (coverage.files.empty()) return nullptr;
  return std::make_shared<const Coverage>(std::move(coverage));
}

std::vector<std::string> DefinedSymbols(ByteView image, std::string_view prefix) {
  std::vector<std::string> names;
  for (const auto& [name, offset] : SymbolOffsets(image, prefix)) names.push_back(name);
  return names;
}

std::map<std::string, uint64_t> SymbolOffsets(ByteView image, std::string_view prefix) {
  const Elf elf(image);
  const auto& sections = elf.sections();
  auto table = std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  // A stripped file still has what it exports.
  if (table == sections.end())
    table = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  if (table == sections.end()) return {};
  std::map<std::string, uint64_t> offsets;
  for (const Elf64_Sym& symbol : Entries<Elf64_Sym>(elf.BytesOf(*table))) {
    const std::string_view name = elf.Text(table->sh_link, symbol.st_name);
    if (symbol.st_shndx != SHN_UNDEF && name.starts_with(prefix)) {
      offsets.emplace(name, symbol.st_value);
    }
  }
  return offsets;
}

ByteView SectionNamed(ByteView image, std::string_view name) {
  const Elf elf(image);
  for (const Elf64_Shdr& section : elf.sections()) {
    if (elf.NameOf(section) != name) continue;
    const std::string_view bytes = elf.BytesOf(section);
    return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  }
  return {};
}

}  // namespace gpurec::counters
