#pragma once

#include <array>
#include <type_traits>

#include "base/one_of.h"

namespace gpurec::event {

// An event that is only a reading: it defines nothing, leaves nothing open, and is one row in a
// table of its own. It says so by naming that table, and a column for each of its stored fields.
// No code outside its source need then know it.
//
// A field is a number, a Time, or an enum that has names. One may be a DeviceId, and one a NameId.
// An integer's 0 is NULL, unless the event has a kKnowsZero.
template <class Event>
concept Sample = requires {
  Event::kTable;
  Event::kColumns;
};

template <class... Events>
struct List {
  static constexpr std::array<unsigned, sizeof...(Events)> kTypes{Events::kType...};

  template <class Event>
  static constexpr bool kHas = OneOf<Event, Events...>;

  // Calls `visit` with a blank event of each type.
  template <class Visit>
  static constexpr void ForEach(Visit&& visit) {
    (visit(Events{}), ...);
  }

  // Calls `visit` with a blank event of the given type. False if the list has no such type.
  template <class Visit>
  static bool WithType(unsigned type, Visit&& visit) {
    return ((type == Events::kType && (visit(Events{}), true)) || ...);
  }

  template <class... More>
  constexpr List<Events..., More...> operator+(List<More...> /*more*/) const {
    return {};
  }

  static constexpr auto Samples() {
    return (List<>() + ... + std::conditional_t<Sample<Events>, List<Events>, List<>>());
  }
};

}  // namespace gpurec::event
