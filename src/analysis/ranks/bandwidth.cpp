#include "analysis/ranks/bandwidth.h"

#include <algorithm>
#include <numeric>

#include "analysis/order.h"

namespace gpurec::analysis {
namespace {

using model::CommFunction;

constexpr double kSlowFactor = 1.5;
constexpr size_t kFewestTransfers = 3;

// What nccl-tests calls the size. 0 if it is not known.
uint64_t SizeOf(CommFunction function, uint32_t group_size, uint64_t input) {
  uint64_t output = 0;
  if (function != CommFunction::kAllGather && function != CommFunction::kGather) return input;
  return __builtin_mul_overflow(input, group_size, &output) ? 0 : output;
}

uint64_t Times(uint64_t amount, uint64_t stride) {
  uint64_t product = 0;
  return __builtin_mul_overflow(amount, stride, &product) ? UINT64_MAX : product;
}

}  // namespace

std::optional<double> Bandwidth::algorithm() const {
  if (known == Known::kNothing || transfer <= Duration::zero()) return std::nullopt;
  return static_cast<double>(bytes) / Seconds(transfer);
}

// What each rank's link must carry for it, which can be held against the hardware's limit.
std::optional<double> Bandwidth::bus() const {
  const std::optional<double> plain = algorithm();
  if (!plain || event::IsMessage(function) || function == CommFunction::kBroadcast ||
      function == CommFunction::kReduce) {
    return plain;
  }
  if (group_size == 0) return std::nullopt;
  const bool goes_twice =
      function == CommFunction::kAllReduce || function == CommFunction::kBarrier;
  return *plain * (goes_twice ? 2 : 1) * (group_size - 1) / group_size;
}

Bandwidth& BandwidthTally::RowFor(CommFunction function, uint32_t group_size, uint64_t bytes,
                                  Bandwidth::Known known) {
  return rows_
      .try_emplace({{function, group_size, SizeClassOf(bytes)}, known},
                   Bandwidth{function, group_size, known})
      .first->second;
}

void BandwidthTally::Add(const Circle& circle, size_t hosts, const Part& fastest,
                         Duration waiting) {
  const CommFunction function = circle.is_of_messages() ? CommFunction::kSend : fastest.function;
  const auto members = static_cast<uint32_t>(circle.members.size());
  const uint32_t size = circle.size != 0 || members < 2 ? circle.size : members;
  const uint64_t bytes = SizeOf(function, size, fastest.bytes);
  // Only the root of a Scatter has its size.
  if (bytes == 0 || function == CommFunction::kScatter) return;
  const bool is_whole = members == size && !fastest.has_other_peers;
  Bandwidth& row =
      RowFor(function, size, bytes, is_whole ? Bandwidth::Known::kAll : Bandwidth::Known::kBound);
  const auto stride = static_cast<double>(circle.stride);
  Accumulate(row.count, circle.stride);
  Accumulate(row.bytes, Times(bytes, circle.stride));
  Accumulate(row.transfer, Scaled(fastest.length(), stride));
  Accumulate(row.waiting, Scaled(waiting, stride));
  if (!is_whole) return;
  Pace& pace = paces_[{{function, size, SizeClassOf(bytes)}, hosts}][&circle];
  pace.ns_per_byte.push_back(static_cast<double>(fastest.length().count()) /
                             static_cast<double>(bytes));
  Accumulate(pace.bytes, bytes);
  if (fastest.length() > pace.slowest.length()) pace.slowest = fastest;
}

// Each member tells of the same collectives, but a message is told by its sender alone.
void BandwidthTally::AddUntimed(std::span<const Communication* const> logs) {
  std::map<std::tuple<uint64_t, event::Maybe, CommFunction, uint8_t>, Traffic> most;
  for (const Communication* log : logs) {
    for (const Traffic& each : log->untimed) {
      Traffic& known = most[{each.seat.group,
                             event::IsMessage(each.function) ? each.seat.member : event::Maybe(),
                             each.function, SizeClassOf(each.bytes / each.count)}];
      if (each.count > known.count) known = each;
    }
  }
  for (const auto& [key, each] : most) {
    const uint32_t size = event::IsMessage(each.function) ? 2 : each.seat.size;
    const uint64_t bytes = SizeOf(each.function, size, each.bytes);
    if (bytes == 0) continue;
    Bandwidth& row = RowFor(each.function, size, bytes / each.count, Bandwidth::Known::kNothing);
    Accumulate(row.count, each.count);
    Accumulate(row.bytes, bytes);
  }
}

std::vector<Bandwidth> BandwidthTally::Rows() const {
  std::vector<Bandwidth> rows;
  rows.reserve(rows_.size());
  for (const auto& [key, row] : rows_) rows.push_back(row);
  SortLargestFirst(rows, [](const Bandwidth& row) {
    return std::pair(std::midpoint(row.transfer.count(), row.waiting.count()), row.bytes);
  });
  return rows;
}

std::vector<SlowLink> BandwidthTally::SlowLinks(Duration least) const {
  std::map<const Circle*, std::pair<SlowLink, Duration>>
      slow;  // With its largest loss of one kind.
  for (const auto& [kind, circles] : paces_) {
    std::vector<double> medians;
    for (const auto& [circle, pace] : circles) medians.push_back(Median(pace.ns_per_byte));
    const double usual = Median(medians, true);
    for (size_t index = 0; const auto& [circle, pace] : circles) {
      const double own = medians[index++];
      if (own < kSlowFactor * usual || pace.ns_per_byte.size() < kFewestTransfers) continue;
      const Duration loss = Scaled(Duration(1), (own - usual) * static_cast<double>(pace.bytes) *
                                                    static_cast<double>(circle->stride));
      auto& [link, largest] = slow[circle];
      Accumulate(link.cost, loss);
      if (loss <= largest) continue;
      largest = loss;
      link.function = std::get<CommFunction>(kind.first);
      link.bytes = pace.bytes / pace.ns_per_byte.size();
      link.transfer = Scaled(Duration(1), own * static_cast<double>(link.bytes));
      link.usual = Scaled(Duration(1), usual * static_cast<double>(link.bytes));
      link.start = pace.slowest.start;
      link.end = pace.slowest.end;
    }
  }
  std::vector<SlowLink> links;
  for (auto& [circle, found] : slow) {
    if (found.first.cost < least) continue;
    SlowLink& link = links.emplace_back(std::move(found.first));
    for (const Circle::Member& member : circle->members) link.ranks.push_back(member.rank);
  }
  SortLargestFirst(links, &SlowLink::cost);
  return links;
}

}  // namespace gpurec::analysis
