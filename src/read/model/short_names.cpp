#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "base/text.h"
#include "read/model/names.h"

namespace gpurec::model {
namespace {

constexpr std::string_view kLeftOut = "...";

// In less room than this, pieces of a name say less than its start does.
constexpr size_t kNarrowestInPieces = 24;

constexpr size_t kDeepestTemplate = 8;
constexpr size_t kMostTellingWords = 3;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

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

// The arguments of "name<a, b<c, d>>". None unless it has that form.
std::vector<std::string_view> TemplateArguments(std::string_view text) {
  std::vector<std::string_view> arguments;
  size_t start = text.find('<') + 1;
  if (start == 0 || !text.ends_with('>')) return {};
  size_t level = 1;
  for (size_t at = start; at < text.size(); ++at) {
    if (text[at] == '<') ++level;
    if (text[at] == '>' && --level == 0 && at + 1 < text.size()) return {};
    if (level > 0 && (level > 1 || text[at] != ',')) continue;
    arguments.push_back(text.substr(start, at - start));
    start = std::min(text.find_first_not_of(' ', at + 1), text.size());
    if (start > at + 1) at = start - 1;
  }
  return level == 0 ? arguments : std::vector<std::string_view>();
}

bool IsValue(std::string_view argument) {
  return argument.empty() || IsDigit(argument.front()) || IsAmong(argument, {"true", "false"});
}

bool IsScalarType(std::string_view argument) {
  return argument.starts_with("unsigned ") ||
         IsAmong(argument, {"bool", "char", "signed char", "short", "int", "long", "float",
                            "double", "Half", "BFloat16", "__half", "__nv_bfloat16"});
}

// PyTorch has a few kernels for all its operators, and names the operator deep in their arguments,
// among others that only say how it is fed.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepestTemplate.
std::string WithoutPlumbing(std::string_view text, bool keep_values, size_t depth = 0) {
  const std::string_view head = text.substr(0, text.find('<'));
  if (depth > 0 && IsAmong(head, {"array", "Array", "OffsetCalculator", "TrivialOffsetCalculator",
                                  "LoadWithCast", "LoadWithoutCast", "StoreWithCast",
                                  "StoreWithoutCast", "TensorListMetadata"})) {
    return "";
  }
  const std::vector<std::string_view> arguments = TemplateArguments(text);
  if (arguments.empty() || depth == kDeepestTemplate) return std::string(text);
  const auto is_plain = [](std::string_view one) { return IsValue(one) || IsScalarType(one); };
  const bool has_more = !std::ranges::all_of(arguments, is_plain);
  const bool only_wraps =
      depth > 0 && has_more &&
      IsAmong(head, {"gpu_kernel_impl", "gpu_kernel_impl_nocast", "BinaryFunctor", "AUnaryFunctor",
                     "BUnaryFunctor", "ReduceOp", "func_wrapper_t"});
  std::string kept;
  for (const std::string_view argument : arguments) {
    if (only_wraps ? is_plain(argument) : has_more && !keep_values && IsValue(argument)) continue;
    const std::string inner = WithoutPlumbing(argument, keep_values, depth + 1);
    if (!inner.empty()) kept.append(kept.empty() ? "" : ", ").append(inner);
  }
  if (kept.empty()) return std::string(head);
  return only_wraps ? kept : std::string(head) + "<" + kept + ">";
}

// Chooses which words of a name are shown. Each has the marks that follow it.
class WordChoice {
 public:
  WordChoice(std::string_view text, size_t width) : room_(width - kLeftOut.size()) {
    constexpr std::string_view kMarks = "_<>, ";
    while (!text.empty()) {
      const size_t end = text.find_first_not_of(kMarks, text.find_first_of(kMarks));
      words_.push_back(text.substr(0, end));
      text.remove_prefix(words_.back().size());
    }
    shown_.resize(words_.size());
  }

  // False if there is no room for it.
  bool Show(size_t index) {
    if (shown_[index]) return true;
    const bool joins_before = index == 0 || shown_[index - 1];
    const bool joins_after = index + 1 == words_.size() || shown_[index + 1];
    const size_t freed = joins_before && joins_after ? kLeftOut.size() : 0;
    const size_t needed =
        CountCharacters(words_[index]) + (joins_before || joins_after ? 0 : kLeftOut.size());
    if (needed > room_ + freed) return false;
    room_ = room_ + freed - needed;
    shown_[index] = true;
    return true;
  }

  std::string Text() const {
    std::string text;
    for (size_t index = 0; index < words_.size(); ++index) {
      if (shown_[index]) {
        text += words_[index];
      } else if (index == 0 || shown_[index - 1]) {
        text += kLeftOut;
      }
    }
    return text;
  }

  const std::vector<std::string_view>& words() const { return words_; }
  size_t room() const { return room_; }

 private:
  std::vector<std::string_view> words_;
  std::vector<bool> shown_;
  size_t room_;
};

bool IsTileSize(std::string_view word) {
  const size_t at = word.find('x', 1);
  return at != std::string_view::npos && at + 1 < word.size() && IsDigit(word[at - 1]) &&
         IsDigit(word[at + 1]);
}

// The kernels of cuDNN, cuBLAS and CUTLASS start with their operation, and differ in their tile and
// in the options at their end.
std::string WithoutMiddle(std::string_view text, size_t width) {
  if (CountCharacters(text) <= width || width < kNarrowestInPieces) return Ellipsize(text, width);
  WordChoice choice(text, width);
  const std::vector<std::string_view>& words = choice.words();
  size_t front = 0;
  while (front < words.size() && choice.room() > width * 2 / 3 && choice.Show(front)) ++front;
  if (front == 0) return Ellipsize(text, width);
  if (const auto tile = std::ranges::find_if(words, IsTileSize); tile != words.end())
    choice.Show(static_cast<size_t>(tile - words.begin()));
  const auto says_nothing = [](std::string_view word) {
    return IsAmong(word, {"kernel", "kernel_", "kernel__", "5x_", "cudnn", "cublas"});
  };
  size_t back = words.size();
  while (back > front && says_nothing(words[back - 1])) --back;
  while (back > front && words[back - 1] != "execute_" && choice.Show(back - 1)) --back;
  while (front < words.size() && choice.Show(front)) ++front;
  const std::string chosen = choice.Text();
  return CountCharacters(chosen) > width / 2 ? chosen : Ellipsize(text, width);
}

// Not the numbers of lambdas, which mean nothing to a reader.
std::vector<std::string_view> WordsOf(std::string_view name) {
  std::vector<std::string_view> words;
  for (size_t start = 0, at = 0; at <= name.size(); ++at) {
    if (at < name.size() && IsWord(name[at]) && name[at] != '_') continue;
    const std::string_view word = name.substr(start, at - start);
    const bool qualifies = name.substr(at).starts_with("::");
    if (!word.empty() && !qualifies && (start == 0 || name[start - 1] != '#'))
      words.push_back(word);
    start = at + 1;
  }
  return words;
}

struct Lookalike {
  std::string_view name;
  std::vector<std::string_view> words;
  std::string telling;
};

// Gives each the first word in which they differ, and so on for those that share that one.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `rounds`.
void FindTellingWords(std::span<Lookalike> group, size_t rounds) {
  if (group.size() < 2 || rounds == 0) return;
  std::ranges::sort(group, {}, &Lookalike::words);
  const auto index =
      static_cast<size_t>(std::ranges::mismatch(group.front().words, group.back().words).in1 -
                          group.front().words.begin());
  const auto word_of = [index](const Lookalike& one) {
    return index < one.words.size() ? one.words[index] : std::string_view();
  };
  while (!group.empty()) {
    const std::string_view word = word_of(group.front());
    size_t size = 0;
    for (; size < group.size() && word_of(group[size]) == word; ++size) {
      std::string& telling = group[size].telling;
      if (!word.empty()) telling.append(telling.empty() ? "" : " ").append(word);
    }
    FindTellingWords(group.first(size), rounds - 1);
    group = group.subspan(size);
  }
}

std::string ShortNameWith(std::string_view name, size_t width, const std::string& ending) {
  return ShortName(name, width - std::min(width, ending.size())) + ending;
}

}  // namespace

std::string ShortName(std::string_view name, size_t width) {
  const bool is_function = name.ends_with(')') && name.find(" (") != name.find('(') - 1;
  if (!is_function && name.find("::") == std::string_view::npos) {
    const bool is_prose = name.find(' ') != std::string_view::npos;
    return is_prose ? Ellipsize(name, width) : WithoutMiddle(name, width);
  }

  if (name.starts_with("void ")) name.remove_prefix(std::string_view("void ").size());
  std::string text =
      Unqualified(Without(Without(KeepToDepth(name, "({", ")}", 0), " const"), "::operator"));
  if (text.empty()) return Ellipsize(name, width);
  const auto fits = [&] { return CountCharacters(text) <= width; };
  text = KeepToDepth(text, "<", ">", kDeepestTemplate);
  if (!fits()) text = WithoutPlumbing(text, true);
  if (!fits()) text = WithoutPlumbing(text, false);
  for (size_t depth = 3; depth > 0 && !fits(); --depth) text = KeepToDepth(text, "<", ">", depth);
  return WithoutMiddle(text, width);
}

std::vector<std::string> ShortNames(std::span<const std::string_view> names, size_t width) {
  std::map<std::string_view, std::string> short_names;
  std::map<std::string, std::vector<Lookalike>> groups;
  for (const std::string_view name : names) {
    const auto [entry, fresh] = short_names.try_emplace(name);
    if (fresh) groups[entry->second = ShortName(name, width)].push_back({.name = name});
  }
  std::set<std::string> taken;
  for (const auto& [text, group] : groups) {
    if (group.size() == 1) taken.insert(text);
  }
  for (auto& [shared, group] : groups) {
    if (group.size() == 1) continue;
    for (Lookalike& one : group) one.words = WordsOf(one.name);
    FindTellingWords(group, kMostTellingWords);
    size_t number = 1;
    for (const Lookalike& one : group) {
      const std::string ending = " [" + one.telling + "]";
      const bool tells = !one.telling.empty() && ending.size() <= width / 2;
      std::string text = tells ? ShortNameWith(one.name, width, ending) : shared;
      while (!taken.insert(text).second)
        text = ShortNameWith(one.name, width, " #" + std::to_string(++number));
      short_names[one.name] = text;
    }
  }
  std::vector<std::string> result;
  result.reserve(names.size());
  for (const std::string_view name : names) result.push_back(short_names[name]);
  return result;
}

}  // namespace gpurec::model
