#pragma once

#include <memory>
#include <string>

#include "record/sources/interface/setup.h"
#include "record/sources/interface/source.h"

namespace gpurec::collector {
class Collector;
}

namespace gpurec::sources {

// What a source in the collector is given. The first two outlast it.
struct CollectorSide {
  collector::Collector& collector;
  const Clock& clock;
  std::string library_folder;
};

// All that the rest of gpurec knows of a source. Each folder has one in its entry.h, and leaves
// out what it lacks. A source with a library of its own makes itself known from there.
struct Entry {
  const Setup* setup = nullptr;
  Source& (*in_program)() = nullptr;  // Called once, as libgpurec.so is loaded.
  std::unique_ptr<Source> (*in_collector)(const CollectorSide& side) = nullptr;
  const Setup* in_doctor = nullptr;  // In place of `setup`, for a check that needs its own code.
};

}  // namespace gpurec::sources
