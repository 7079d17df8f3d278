#include "analysis/requests/requests.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/order.h"
#include "base/quantity.h"

namespace gpurec::analysis {
namespace {

void SortOnce(std::vector<std::string_view>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

bool HostStep::Holds(const RequestSpan& span) const {
  return span.start < end && span.end >= (begins_early && span.start < start ? end : start);
}

void RequestLog::OnRows(model::Batch batch) {
  const auto* rows = std::get_if<model::Rows<model::Request>>(&batch);
  if (rows == nullptr) return;
  for (const model::Request& row : *rows) {
    const Time end = row.end.value_or(Time::max());
    if (row.start <= to_ && end >= from_) spans_.push_back({std::string(row.id()), row.start, end});
  }
}

std::vector<std::string_view> RequestsIn(const HostStep& step, std::span<const RequestSpan> spans) {
  std::vector<std::string_view> ids;
  for (const RequestSpan& span : spans) {
    if (step.Holds(span)) ids.emplace_back(span.id);
  }
  SortOnce(ids);
  return ids;
}

std::vector<std::vector<std::string_view>> RequestsByStep(const Steps& steps,
                                                          std::span<const RequestSpan> spans) {
  std::vector<std::vector<std::string_view>> ids(steps.list.size());
  for (const RequestSpan& span : spans) {
    for (auto step = std::ranges::lower_bound(steps.list, span.start, {}, &Step::host_end);
         step != steps.list.end() && step->host_start <= span.end; ++step) {
      if (HostStep::Of(*step, steps.source).Holds(span))
        ids[static_cast<size_t>(step - steps.list.begin())].emplace_back(span.id);
    }
  }
  std::ranges::for_each(ids, SortOnce);
  return ids;
}

std::vector<RequestTotal> ByRequest(const Steps& steps, std::span<const RequestSpan> spans) {
  NamedRows<RequestTotal> totals;
  for (const RequestSpan& span : spans) {
    RequestTotal& total = totals.At(span.id);
    total.start = std::min(total.start, span.start);
    total.end = std::max(total.end, span.end);
    ++total.zones;
  }
  const Step* step = steps.list.data();
  for (const std::vector<std::string_view>& ids : RequestsByStep(steps, spans)) {
    for (const std::string_view id : ids) {
      RequestTotal& total = totals.At(id);
      ++total.steps;
      if (total.slowest == nullptr || step->length() > total.slowest->length())
        total.slowest = step;
    }
    ++step;
  }
  std::vector<RequestTotal> rows = std::move(totals).Take();
  SortLargestFirst(rows, [](const RequestTotal& row) {
    return std::pair(row.slowest != nullptr ? row.slowest->length() : Duration(),
                     row.end - row.start);
  });
  return rows;
}

std::string ListRequests(std::span<const std::string_view> ids, size_t most) {
  const std::string first = fmt::to_string(fmt::join(ids.first(std::min(ids.size(), most)), ", "));
  return ids.size() > most ? first + " and " + FormatCount(ids.size() - most) + " more" : first;
}

}  // namespace gpurec::analysis
