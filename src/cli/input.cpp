#include "cli/input.h"

#include "cli/progress.h"
#include "source/read.h"

namespace gpurec::cli {

void Input::Declare(Flags flags, const std::string& help) { flags.Operands("TRACE", paths_, help); }

model::Catalog Input::Read(model::Consumer& consumer) const {
  Progress progress("reading");
  return source::ReadTraces(paths_, consumer, {.progress = std::ref(progress)});
}

}  // namespace gpurec::cli
