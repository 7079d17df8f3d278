#pragma once

#include <concepts>

namespace gpurec {

// For an overload that names the types it takes, where one that took any would hide a new type.
template <class T, class... Types>
concept OneOf = (std::same_as<T, Types> || ...);

}  // namespace gpurec
