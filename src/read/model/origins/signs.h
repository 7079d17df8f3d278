#pragma once

#include "read/model/rows.h"

// What the names of frames and zones tell of all that runs inside them.
namespace gpurec::model {

namespace sign {

constexpr Signs kAutograd = 1 << 0;
constexpr Signs kUpdates = 1 << 1;

// These two are only the user's word, or a function that mostly runs in one phase.
constexpr Signs kSaysForward = 1 << 2;
constexpr Signs kSaysBackward = 1 << 3;

constexpr Signs kCompiles = 1 << 4;  // Or autotunes.
constexpr Signs kLoadsData = 1 << 5;
constexpr Signs kRunsCompiled = 1 << 6;

}  // namespace sign

Signs SignsIn(const Site& site);

inline bool Shows(const Path* path, Signs signs) {
  return path != nullptr && (path->signs & signs) != 0;
}

// As far as the origin tells.
Phase PhaseOf(const Origin& origin);

}  // namespace gpurec::model
