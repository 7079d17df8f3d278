#pragma once

#include "read/model/rows.h"

namespace gpurec::model {

// What one site says of the phase of all that runs inside it.
PhaseSigns SignsIn(const Site& site);

// As far as the origin tells.
Phase PhaseOf(const Origin& origin);

}  // namespace gpurec::model
