// Counts in the formats of other tools.

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "show/text/counters.h"

namespace gpurec::report {
namespace {

using analysis::Counting;
using analysis::Profile;

void RequireCounts(const Profile& profile, const char* format) {
  if (profile.counting != Counting::kStalls) return;
  throw Error(fmt::format(
      "{} holds counts, and these are samples of stalls; use --format source or --json", format));
}

void RequireCompilers(const Profile& profile, const char* format) {
  RequireCounts(profile, format);
  if (profile.counting < Counting::kInstructions) return;
  throw Error(fmt::format(
      "{} holds the compiler's counters, and these are counts of {}; use --format lcov, "
      "or rebuild with: gpurec counters --cflags",
      format, profile.counting == Counting::kRuntime ? "the program's own" : "machine code"));
}

std::string LcovFunctions(const std::vector<const analysis::CountedFunction*>& functions) {
  // Builds that differ may share a name. A comma would end it.
  std::map<std::string, std::pair<uint32_t, uint64_t>> merged;
  for (const analysis::CountedFunction* function : functions) {
    std::string name = Printable(function->symbol);
    std::ranges::replace(name, ',', ';');
    auto& [line, calls] = merged[name];
    line = function->line;
    Accumulate(calls, function->calls.value_or(0));
  }
  std::string places;
  std::string counts;
  size_t hit = 0;
  for (const auto& [name, function] : merged) {
    places += fmt::format("FN:{},{}\n", function.first, name);
    counts += fmt::format("FNDA:{},{}\n", function.second, name);
    hit += size_t{function.second > 0};
  }
  return fmt::format("{}{}FNF:{}\nFNH:{}\n", places, counts, merged.size(), hit);
}

std::string LcovBranches(const analysis::CountedFile& file) {
  std::string text;
  size_t found = 0;
  size_t hit = 0;
  for (const analysis::CountedLine& line : file.lines) {
    size_t way = 0;
    for (size_t block = 0; block < line.branches.size(); ++block) {
      const auto& [column, taken, not_taken] = line.branches[block];
      const bool reached = taken > 0U || not_taken > 0U;
      for (const std::optional<uint64_t>& count : {taken, not_taken}) {
        if (!count) continue;
        text += fmt::format("BRDA:{},{},{},{}\n", line.line, block, way++,
                            reached ? std::to_string(*count) : "-");
        ++found;
        hit += size_t{*count > 0};
      }
    }
  }
  return fmt::format("{}BRF:{}\nBRH:{}\n", text, found, hit);
}

void Pad(std::string& bytes) { bytes.resize((bytes.size() + 7) / 8 * 8); }

template <class Struct>
std::string_view BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

std::string Proftext(const Profile& profile) {
  RequireCompilers(profile, "proftext");
  std::string text = profile.counting == Counting::kIr ? ":ir\n" : ":fe\n";
  if (profile.entry_first) text += ":entry_first\n";
  if (profile.loop_entries) text += ":instrument_loop_entries\n";
  for (const analysis::CountedFunction& function : profile.functions) {
    if (function.counters.empty()) continue;
    const std::string& name = function.symbol;
    if (name.starts_with('#') || name.starts_with(':') ||
        name.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos) {
      throw Error("proftext cannot spell the function " + name + "; rename its source file");
    }
    text += fmt::format("{}\n{}\n{}\n{}\n\n", name, function.hash, function.counters.size(),
                        fmt::join(function.counters, "\n"));
  }
  return text;
}

std::string Lcov(const Profile& profile, const CountersStyle& style) {
  RequireCounts(profile, "lcov");
  if (profile.files.empty()) throw Error(WhyNoLines(profile));
  std::map<std::string_view, std::vector<const analysis::CountedFunction*>> functions;
  for (const auto& function : profile.functions) {
    if (function.calls) functions[function.file].push_back(&function);
  }
  std::string text;
  for (const analysis::CountedFile& file : profile.files) {
    if (!style.Shows(file.path)) continue;
    text += fmt::format("SF:{}\n{}{}", Printable(style.Moved(file.path)),
                        LcovFunctions(functions[file.path]), LcovBranches(file));
    for (const auto& line : file.lines) text += fmt::format("DA:{},{}\n", line.line, line.count);
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", file.lines.size(), file.LinesRun());
  }
  return text;
}

std::string MappingObject(const Profile& profile) {
  RequireCompilers(profile, "covmap");
  if (profile.files.empty()) throw Error(WhyNoLines(profile));
  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::string titles(1, '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add = [&](std::string_view title, uint32_t type, const auto& write) {
    Elf64_Shdr section{.sh_name = static_cast<uint32_t>(titles.size()),
                       .sh_type = type,
                       .sh_offset = file.size(),
                       .sh_addralign = 8};
    titles.append(title).push_back('\0');
    write();
    section.sh_size = file.size() - section.sh_offset;
    sections.push_back(section);
  };
  const auto gather = [&](std::string_view title, std::string model::CounterSet::* member) {
    add(title, SHT_PROGBITS, [&] {
      std::set<std::string_view> seen;
      for (const model::CounterSet* set : profile.sets) {
        if (seen.insert(set->*member).second) Pad(file += set->*member);
      }
    });
  };
  gather("__llvm_prf_names", &model::CounterSet::names);
  gather("__llvm_covmap", &model::CounterSet::files);
  gather("__llvm_covfun", &model::CounterSet::regions);
  add(".shstrtab", SHT_STRTAB, [&] { Pad(file += titles); });

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = EM_X86_64,
      .e_version = EV_CURRENT,
      .e_shoff = file.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(sections.size()),
      .e_shstrndx = static_cast<uint16_t>(sections.size() - 1)};
  file.replace(0, sizeof(header), BytesOf(header));
  for (const Elf64_Shdr& section : sections) file += BytesOf(section);
  return file;
}

}  // namespace gpurec::report
