#pragma once

namespace gpurec::event {

// The stored fields of an event, in order, as pointers to its members. A std::tuple would do, but
// takes seconds to compile in every file that knows the events.
template <auto... kMembers>
struct Fields {
  // These, and then more.
  template <auto... kMore>
  using And = Fields<kMembers..., kMore...>;

  template <class Event, class Visit>
  static constexpr void ForEach(Event& event, Visit&& visit) {
    (visit(event.*kMembers), ...);
  }
};

}  // namespace gpurec::event
