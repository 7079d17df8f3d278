#include "read/model/names.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares one that clashes with glibc's.
#include <libiberty/demangle.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace gpurec::model {
namespace {

// The demangler's stack grows with its input, and its output can double with every few bytes.
constexpr size_t kMaxMangledBytes = 16 * kKiB;
constexpr size_t kMaxDemangledBytes = 256 * kKiB;

constexpr size_t kBytesPerName = 112;  // Its row, and its place in the index.

struct TooLong : std::exception {};

bool IsWord(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Drops whatever is inside more than `depth` of the given brackets, and those brackets.
std::string KeepToDepth(std::string_view text, std::string_view open, std::string_view close,
                        size_t depth) {
  std::string kept;
  size_t level = 0;
  for (const char c : text) {
    if (open.find(c) != std::string_view::npos) ++level;
    if (level <= depth) kept += c;
    if (level > 0 && close.find(c) != std::string_view::npos) --level;
  }
  return kept;
}

std::string Without(std::string_view text, std::string_view part) {
  std::string kept;
  for (size_t at = 0; (at = text.find(part)) != std::string_view::npos;) {
    const size_t end = at + part.size();
    const bool whole_word = !IsWord(part.back()) || end == text.size() || !IsWord(text[end]);
    kept += text.substr(0, whole_word ? at : end);
    text.remove_prefix(end);
  }
  return kept.append(text);
}

// "a::b::c" gives "c". A function that has lost the lambda after it, "f::", stays as "f".
std::string Unqualified(std::string_view text) {
  std::string kept;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != ':') {
      if (text[at] == '>' && kept.ends_with(' ')) kept.pop_back();
      kept += text[at];
    } else if (at + 1 < text.size() && IsWord(text[at + 1])) {
      if (kept.ends_with('>')) kept += "::";
      while (!kept.empty() && IsWord(kept.back())) kept.pop_back();
    }
  }
  return kept;
}

}  // namespace

const Name* Names::Intern(std::string_view raw) {
  std::string text = ValidUtf8(Demangle(raw));
  if (const auto found = by_text_.find(text); found != by_text_.end()) return found->second;
  const Name& name = names_.emplace_back(Name{.index = names_.size(), .text = std::move(text)});
  by_text_.emplace(name.text, &name);
  bytes_ += kBytesPerName + name.text.capacity();
  return &name;
}

// Not __cxa_demangle, which gives up at 1,024 bytes. The names of CUTLASS's kernels are longer.
std::string Demangle(std::string_view name) {
  std::string mangled(name);
  if (!name.starts_with("_Z") || name.size() > kMaxMangledBytes ||
      name.find('\0') != std::string_view::npos) {
    return mangled;
  }
  const auto append = [](const char* piece, size_t size, void* out) {
    auto& text = *static_cast<std::string*>(out);
    if (text.size() + size > kMaxDemangledBytes) throw TooLong();
    text.append(piece, size);
  };
  try {
    std::string text;
    constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(mangled.c_str(), kOptions, append, &text) != 0 ? text
                                                                                     : mangled;
  } catch (const TooLong&) {
    return mangled;
  }
}

std::string ShortName(std::string_view name, size_t width) {
  const bool is_function = name.ends_with(')') && name.find(" (") != name.find('(') - 1;
  if (!is_function && name.find("::") == std::string_view::npos) return Ellipsize(name, width);

  if (name.starts_with("void ")) name.remove_prefix(std::string_view("void ").size());
  const std::string bare =
      Unqualified(Without(Without(KeepToDepth(name, "({", ")}", 0), " const"), "::operator"));
  if (bare.empty()) return Ellipsize(name, width);
  for (size_t depth = 3; depth > 1; --depth) {
    std::string text = KeepToDepth(bare, "<", ">", depth);
    if (CountCharacters(text) <= width) return text;
  }
  return Ellipsize(KeepToDepth(bare, "<", ">", 1), width);
}

}  // namespace gpurec::model
