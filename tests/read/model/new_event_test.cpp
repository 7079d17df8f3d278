// Code that must decide about every event takes none that it has not heard of.

#include "read/replay/run_replay.h"
#include "record/collector/checkpoint.h"

namespace gpurec::model {
namespace {

struct Unheard {
  Time time;
};

template <class Event>
constexpr int kTakers = int{std::invocable<collector::Checkpoint&, const Event&>} +
                        int{std::invocable<ProcessReplay&, const Event&>} +
                        int{std::invocable<RunReplay&, const Event&>};

static_assert(kTakers<event::Mark> == 3 && kTakers<Unheard> == 0);

}  // namespace
}  // namespace gpurec::model
