#include "analysis/summary/breakdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "analysis/order.h"
#include "read/model/enum_names.h"

namespace gpurec::analysis {
namespace {

using event::SiteKind;
using model::Path;

class Grouper {
 public:
  explicit Grouper(const BreakdownOptions& options) : options_(options) {}

  void Add(const Entry& entry) {
    const Bucket& bucket = *entry.bucket;
    if (!IsWork(bucket.charge) &&
        (!IsTheHosts(bucket.charge) || options_.by == Grouping::kKernel)) {
      rows_.At(fmt::format("({})", ToString(bucket.charge))).Add(entry);
      return;
    }
    switch (options_.by) {
      case Grouping::kKernel:
        if (bucket.charge != Charge::kZone || options_.weight != Weight::kWork)
          Put(entry, Row({.name = bucket.name}));
        break;
      case Grouping::kZone: AddToZones(entry); break;
      case Grouping::kModule: AddToModules(entry); break;
      case Grouping::kOperator: Put(entry, Row(OperatorOf(bucket.zones))); break;
      default: Put(entry, Row(FrameOf(bucket.stack)));
    }
  }

  void Add(const Totals& zone) {
    const bool wanted = zone.is_operator ? options_.by == Grouping::kOperator && !options_.shapes
                                         : options_.by == Grouping::kZone;
    if (!wanted || zone.name == nullptr) return;
    Share& row = Row({.name = zone.name});
    row.host_count += zone.count;
    Accumulate(row.host_time, zone.total);
  }

  std::vector<Share> Finish() {
    std::vector<Share> rows = std::move(rows_).Take();
    for (Share& row : std::move(modules_).Take()) {
      row.name = row.module->name->text;
      rows.push_back(std::move(row));
    }
    return rows;
  }

 private:
  void Put(const Entry& entry, Share& row) const {
    row.Add(entry);
    if (options_.weight == Weight::kWork) row.work.push_back(entry);
  }

  model::Site FrameOf(const Path* stack) const {
    if (stack == nullptr) return {};
    model::Site site = (stack->own != nullptr && !options_.libraries ? stack->own : stack)->site;
    if (options_.by == Grouping::kFunction) site.line = 0;
    return site;
  }

  model::Site OperatorOf(const Path* zones) const {
    while (zones != nullptr && zones->site.kind != SiteKind::kOperator) zones = zones->outer;
    if (zones == nullptr) return {};
    return {.name = zones->site.name, .detail = options_.shapes ? zones->site.detail : nullptr};
  }

  void AddToZones(const Entry& entry) {
    std::vector<const Share*> charged;  // A zone may be open more than once.
    for (const Path* at = entry.bucket->zones; at != nullptr; at = at->outer) {
      if (at->site.kind == SiteKind::kOperator || at->site.name == nullptr) continue;
      Share& row = Row({.name = at->site.name});
      if (std::ranges::count(charged, &row) > 0) continue;
      Put(entry, row);
      if (charged.empty()) Accumulate(row.self, entry.total);
      charged.push_back(&row);
    }
    if (!charged.empty()) return;
    Put(entry, Row({}));
    Accumulate(Row({}).self, entry.total);
  }

  void AddToModules(const Entry& entry) {
    const model::Module* module = entry.bucket->module;
    Accumulate(RowOf(module).self, entry.total);
    Put(entry, RowOf(module));
    while (module != nullptr && (module = module->outer) != nullptr) Put(entry, RowOf(module));
  }

  // Two models may have parts of one name.
  Share& RowOf(const model::Module* module) {
    if (module == nullptr) return rows_.At("");
    Share& row = modules_.At(module->Model().name->text + " " + module->name->text);
    row.module = module;
    return row;
  }

  Share& Row(const model::Site& site) {
    std::string name = site == model::Site() ? "" : model::Describe(site);
    if (options_.by == Grouping::kZone) name = WithoutSerial(name);
    if (site.detail != nullptr) name += " " + site.detail->text;
    return rows_.At(name, {.site = site});
  }

  BreakdownOptions options_;
  NamedRows<Share> rows_;
  NamedRows<Share> modules_;
};

}  // namespace

void Share::Add(const Entry& entry) {
  count += entry.count;
  Accumulate(total, entry.total);
  if (!IsWork(entry.bucket->charge)) Accumulate(on_host, entry.total);
  if (entry.bucket->inherited) Accumulate(inherited, entry.total);
  if (entry.bucket->pass == Phase::kBackward) Accumulate(from_forward, entry.total);
  if (entry.bucket->phase == Phase::kForward) Accumulate(forward, entry.total);
  if (entry.bucket->phase == Phase::kBackward) Accumulate(backward, entry.total);
  if (entry.bucket->captured) Accumulate(captured, entry.total);
  if (entry.bucket->uncertain()) Accumulate(uncertain, entry.total);
}

Share& Share::operator+=(const Share& other) {
  Accumulate(count, other.count);
  Accumulate(host_count, other.host_count);
  for (const auto part :
       {&Share::total, &Share::on_host, &Share::steady, &Share::self, &Share::forward,
        &Share::backward, &Share::inherited, &Share::from_forward, &Share::captured,
        &Share::uncertain, &Share::host_time}) {
    Accumulate(this->*part, other.*part);
  }
  work.insert(work.end(), other.work.begin(), other.work.end());
  return *this;
}

std::vector<Share> Group(std::span<const Entry> entries, std::span<const Totals> zones,
                         const BreakdownOptions& options) {
  Grouper grouper(options);
  for (Entry entry : entries) {
    const Charge charge = entry.bucket->charge;
    if (options.weight == Weight::kCritical) entry.total = entry.critical;
    const bool counts = options.weight == Weight::kWork
                            ? IsWork(charge)
                            : entry.total > Duration::zero() &&
                                  (options.weight == Weight::kCritical || IsIdle(charge));
    if (counts) grouper.Add(entry);
  }
  if (options.weight == Weight::kWork) {
    for (const Totals& zone : zones) grouper.Add(zone);
  }
  return grouper.Finish();
}

std::vector<Share> BreakDown(std::span<const Entry> entries, std::span<const Totals> zones,
                             const BreakdownOptions& options) {
  std::vector<Share> rows = Group(entries, zones, options);
  SortLargestFirst(rows, [](const Share& row) {
    return std::tuple(row.total, row.host_time, ByName{row.name});
  });
  return rows;
}

std::vector<FamilyTotal> FamiliesOf(std::span<const Totals> kernels) {
  std::vector<FamilyTotal> families;
  for (const Totals& kernel : kernels) {
    model::Family family =
        kernel.name != nullptr ? kernel.name->traits.family : model::Family::kOther;
    if (kernel.work_class == WorkClass::kComm) family = model::Family::kCommunication;
    const auto known = std::ranges::find(families, family, &FamilyTotal::family);
    FamilyTotal& row = known != families.end() ? *known : families.emplace_back(family);
    Accumulate(row.count, kernel.count);
    Accumulate(row.total, kernel.total);
  }
  SortLargestFirst(families, &FamilyTotal::total);
  return families;
}

std::string_view WithoutSerial(std::string_view zone) {
  const size_t mark = zone.find_last_not_of("0123456789");
  const bool numbered = mark != std::string_view::npos && mark > 0 && mark + 1 < zone.size();
  return numbered && zone[mark] == '#' ? zone.substr(0, mark) : zone;
}

}  // namespace gpurec::analysis
