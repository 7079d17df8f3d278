#pragma once

#include <map>
#include <string>
#include <vector>

#include "read/model/rows.h"
#include "trace/event/counter_events.h"

// How often device code ran, summed over all the drains of a process.
namespace gpurec::model {

// The note that every process with counters has.
constexpr const char* kInstrumentedNote =
    "timings are from an instrumented run, in which kernels are slower; for the counts, run "
    "gpurec counters";

struct Tally {
  uint64_t count = 0;  // Threads that passed,
  uint64_t full = 0;   // and those of them that did so with their whole warp.
};

// One load of a code object on one device. Its sections are as the compiler wrote them.
struct CounterSet {
  const Process* process = nullptr;
  const Device* device = nullptr;
  std::string architecture;
  uint64_t version = 0;
  bool has_full = false;
  std::string names;
  std::string files;
  std::string regions;
  std::vector<event::CounterFunction> functions;
  std::map<uint32_t, Tally> tallies;  // By index. Those that are zero are left out.
};

struct Instruction {
  const Process* process = nullptr;
  const Device* device = nullptr;
  const Name* architecture = nullptr;
  const Name* function = nullptr;
  const Name* file = nullptr;
  uint64_t code = 0;  // Tells builds of one function apart.
  uint32_t offset = 0;
  uint32_t line = 0;
  uint64_t warps = 0;
  uint64_t threads = 0;
};

// How often warps were seen at one line of one function, waiting for one reason.
struct Stall {
  const Process* process = nullptr;
  const Device* device = nullptr;
  const Name* architecture = nullptr;
  const Name* function = nullptr;
  const Name* file = nullptr;
  uint32_t line = 0;
  const Name* reason = nullptr;
  uint64_t samples = 0;
};

}  // namespace gpurec::model
