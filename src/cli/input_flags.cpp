#include "cli/input_flags.h"

#include <memory>

#include "cli/progress.h"

namespace gpurec::cli {

void DeclareInput(Flags flags, report::Input& input, const std::string& help) {
  flags.Operands("TRACE", input.paths(), help);
  DeclareNarrowing(flags, input.narrowing());
  input.Watch([](const char* activity) -> files::Progress {
    return [line = std::make_shared<Progress>(activity)](uint64_t done, uint64_t all) {
      (*line)(done, all);
    };
  });
}

void DeclareNarrowing(Flags flags, report::Narrowing& by) {
  flags.Option("--from", "TIME", by.from, "Only from this long after the start, such as 1.5s");
  flags.Option("--to", "TIME", by.to, "Only up to this long after the start");
  flags.Option("--steps", "RANGE", by.steps, "Only these steps, counted from 1: 7, 10-20 or 10-");
  flags.Option("--rank", "LIST", by.ranks, "Only these ranks, such as 0,4-7");
  flags.Option("--device", "LIST", by.devices, "Only the devices with these ordinals");
  flags.Option("--name", "TEXT", by.name, "Only the GPU work with this in its name, in any case");
  flags.Switch("--align", by.align, "Move each rank's clock so that collectives end together");
  flags.Option("--step-zone", "NAME", by.step_zone, "The zone or the mark that is one step");
  flags.Option("--comm", "LIST", by.comm, "Kernels with one of these in their names communicate");
}

}  // namespace gpurec::cli
