#pragma once

#include <gpurec/gpurec.hpp>

#include <iostream>

namespace workload {

// One zone round `work`, and one queue event, in a session if there is a `trace`. Prints the
// stream's number.
inline void NumberedZone(const gpurec::Stream& stream, const char* trace, auto work) {
  const gpurec_session_options options{.size = sizeof(options), .path = trace};
  if (trace != nullptr) gpurec_session_start(&options);
  gpurec_events_enable(GPUREC_QUEUE_EVENTS, 1);
  gpurec_queue_event event{.size = sizeof(event),
                           .op = GPUREC_QUEUE_DISPATCH,
                           .stream = gpurec_stream_number(stream.get())};
  gpurec_queue_event_record(&event);
  const gpurec::List list = gpurec::MakeList(stream);
  {
    GPUREC_STREAM_ZONE(list.get(), GPUREC_VERBOSITY_COARSE, "round");
    work();
  }
  gpurec_list_collect(list.get(), GPUREC_WAIT);
  if (trace != nullptr) gpurec_session_stop();
  std::cout << event.stream << '\n';
}

}  // namespace workload
