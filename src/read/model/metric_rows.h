#pragma once

#include "read/model/rows.h"
#include "trace/event/metric_events.h"

namespace gpurec::model {

// One of the values of an event::MetricSample. Those of one sample come in a row.
struct DeviceMetric {
  const Device* device = nullptr;
  Time start;
  Time end;
  const event::Metric* metric = nullptr;
  double value = 0;

  using Times = event::Fields<&DeviceMetric::start, &DeviceMetric::end>;
};

}  // namespace gpurec::model
