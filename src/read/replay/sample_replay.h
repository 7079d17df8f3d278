#pragma once

#include "read/model/builder.h"

namespace gpurec::model {

// Makes the row of a sample. `device_of` and `name_of` say what its ids stand for. One of a device
// that the trace does not define says nothing, and has no row.
template <event::Sample Event>
void AddSample(Builder& builder, const Event& sample, const Process* process, Duration shift,
               auto device_of, auto name_of) {
  Sampled<Event> row{sample, process};
  bool placed = true;
  Event::Stored::ForEach(sample, [&]<class Field>(const Field& field) {
    if constexpr (std::is_same_v<Field, event::DeviceId>) {
      row.device = device_of(field);
      placed = row.device != nullptr;
    }
    if constexpr (std::is_same_v<Field, event::NameId>) row.name = name_of(field);
  });
  Shift(row, shift);
  if (placed) builder.Add(row);
}

}  // namespace gpurec::model
