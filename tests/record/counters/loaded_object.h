#pragma once

#include <elf.h>

#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>

namespace gpurec::testing {

// A sound amdgcn code object, mapped and relocated as AMD's loader would do it at `base`.
struct LoadedObject {
  struct Symbol {
    uint64_t address;
    uint64_t size;
  };

  LoadedObject(const std::string& path, uint64_t at) : base(at) {
    std::ifstream file(path, std::ios::binary);
    image.assign(std::istreambuf_iterator<char>(file), {});
    if (image.empty()) throw std::runtime_error("cannot read " + path);
    const auto header = Read<Elf64_Ehdr>(0);
    for (size_t index = 0; index < header.e_phnum; ++index) {
      const auto segment = Read<Elf64_Phdr>(header.e_phoff, index);
      if (segment.p_type != PT_LOAD) continue;
      memory.resize(segment.p_vaddr + segment.p_memsz);
      std::memcpy(&memory[segment.p_vaddr], &image[segment.p_offset], segment.p_filesz);
    }
    for (size_t index = 0; index < header.e_shnum; ++index) {
      const auto section = Read<Elf64_Shdr>(header.e_shoff, index);
      if (section.sh_type == SHT_RELA) Relocate(section);
      if (section.sh_type == SHT_DYNSYM) {
        ReadSymbols(section, Read<Elf64_Shdr>(header.e_shoff, section.sh_link));
      }
    }
  }

  // Null unless all of it is inside.
  char* Find(uint64_t address, size_t bytes) {
    const uint64_t offset = address - base;
    return offset <= memory.size() && bytes <= memory.size() - offset ? &memory[offset] : nullptr;
  }

  uint64_t base;
  std::string image;
  std::string memory;
  std::map<std::string, Symbol> symbols;

 private:
  template <class Entry>
  Entry Read(uint64_t offset, size_t index = 0) const {
    Entry entry{};
    std::memcpy(&entry, &image[offset + (index * sizeof(entry))], sizeof(entry));
    return entry;
  }

  void Relocate(const Elf64_Shdr& section) {
    constexpr uint32_t kRelative64 = 13;
    for (size_t index = 0; index < section.sh_size / sizeof(Elf64_Rela); ++index) {
      const auto entry = Read<Elf64_Rela>(section.sh_offset, index);
      if (ELF64_R_TYPE(entry.r_info) != kRelative64) throw std::runtime_error("unknown relocation");
      const uint64_t value = base + static_cast<uint64_t>(entry.r_addend);
      std::memcpy(&memory[entry.r_offset], &value, sizeof(value));
    }
  }

  void ReadSymbols(const Elf64_Shdr& table, const Elf64_Shdr& names) {
    for (size_t index = 1; index < table.sh_size / sizeof(Elf64_Sym); ++index) {
      const auto entry = Read<Elf64_Sym>(table.sh_offset, index);
      symbols[&image[names.sh_offset + entry.st_name]] = {base + entry.st_value, entry.st_size};
    }
  }
};

}  // namespace gpurec::testing
