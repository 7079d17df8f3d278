#include "record/sources/cuda/stamps/cohorts.h"

#include "record/recorder/memo.h"

namespace gpurec::cuda::stamps {

Cohort& Cohorts::Find(uint64_t coarse, uint64_t detail, const sources::Result& result,
                      Method method, Blocking blocking) {
  coarse = recorder::Mix(coarse, static_cast<uint64_t>(method));
  const std::scoped_lock lock(mutex_);
  uint64_t key = recorder::Mix(coarse, detail);
  if (all_.size() >= kMaxDetailed && !by_key_.contains(key)) key = coarse;
  if (const auto found = by_key_.find(key); found != by_key_.end()) return *found->second;
  if (all_.size() == UINT16_MAX) return nameless_;

  Cohort& cohort = all_.emplace_back();
  cohort.id = event::CohortId{static_cast<uint16_t>(all_.size())};
  cohort.result = result;
  cohort.name = sources::OpOf(cohort.result).name;
  const auto* transfer = std::get_if<event::Transfer>(&result);
  cohort.kind = transfer != nullptr ? transfer->kind : event::OpKind::kKernel;
  cohort.method = method;
  cohort.blocking = blocking;
  if (method != Method::kNone) cohort.set_interval(1);
  by_key_[key] = &cohort;
  return cohort;
}

}  // namespace gpurec::cuda::stamps
