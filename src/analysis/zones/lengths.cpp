#include "analysis/zones/lengths.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace gpurec::analysis {
namespace {

constexpr size_t kMostRunsKept = size_t{1} << 16;
constexpr uint64_t kFewestRuns = 5;

// "layers.#.mlp" for "layers.12.mlp". A number that is part of a word, as in fp16, stays.
std::string StemOf(std::string_view name) {
  const auto is_in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::string stem;
  for (size_t at = 0; at < name.size();) {
    size_t end = at + 1;
    while (is_in_word(name[at]) && end < name.size() && is_in_word(name[end])) ++end;
    const std::string_view word = name.substr(at, end - at);
    stem += word.find_first_not_of("0123456789") == std::string_view::npos ? "#" : word;
    at = end;
  }
  return stem;
}

}  // namespace

void ZoneLengths::Add(const StreamZone& zone, Duration own, Duration held) {
  const uint32_t number = FamilyOf(zone.name);
  Family& family = families_[number];
  Bin& bin = family.bins[static_cast<int>(8 * std::log2(static_cast<double>(own.count()) + 1))];
  ++bin.count;
  Accumulate(bin.total, own);
  // The first run loads and compiles.
  if (++family.count == 1 || own < kShortestStall) return;
  runs_.push_back({zone.name, zone.frame, zone.nest, zone.start, zone.end, own, held, {}, number});
  if (runs_.size() < kMostRunsKept) return;
  runs_ = LongRuns();
  std::ranges::sort(runs_, std::greater(), &LongRun::excess);
  runs_.resize(std::min(runs_.size(), kMostRunsKept / 2));
}

std::vector<LongRun> ZoneLengths::LongRuns() const {
  std::vector<LongRun> runs;
  for (LongRun run : runs_) {
    const Family& family = families_[run.family];
    run.usual = family.Median();
    if (family.count >= kFewestRuns && run.excess() >= std::max(kShortestStall, 2 * run.usual))
      runs.push_back(run);
  }
  return runs;
}

Duration ZoneLengths::Family::Median() const {
  uint64_t below = 0;
  for (const auto& [number, bin] : bins) {
    below += bin.count;
    if (2 * below >= count) return bin.total / static_cast<int64_t>(bin.count);
  }
  return {};
}

uint32_t ZoneLengths::FamilyOf(const model::Name* name) {
  const auto [known, is_new] = by_name_.try_emplace(name);
  if (is_new) {
    const std::string stem = name != nullptr ? StemOf(name->text) : "";
    known->second = by_stem_.try_emplace(stem, by_stem_.size()).first->second;
    families_.resize(by_stem_.size());
  }
  return known->second;
}

}  // namespace gpurec::analysis
