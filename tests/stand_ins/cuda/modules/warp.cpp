#include <ucontext.h>

#include <algorithm>
#include <vector>

#include "stand_ins/cuda/modules/modules.h"

namespace stand_in {
namespace {

constexpr unsigned kLanes = 32;
constexpr uintptr_t kEnded = UINTPTR_MAX;

struct Lane {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(size_t{1} << 16);
  uintptr_t place = 0;  // Where in the code it waits.
};

struct Warp {
  Kernel kernel;
  void* argument;
  unsigned block;
  unsigned threads;
  unsigned first;
  std::vector<Lane> lanes{std::min(kLanes, threads - first)};
  ucontext_t scheduler{};
  unsigned lane = 0;
  unsigned active = 0;
};

thread_local Warp* warp = nullptr;

void RunLane() {
  warp->kernel(warp->argument);
  warp->lanes[warp->lane].place = kEnded;
}

// The lanes that are furthest behind go first, so that they meet the others again.
void RunWarp() {
  for (Lane& lane : warp->lanes) {
    getcontext(&lane.context);
    lane.context.uc_stack = {.ss_sp = lane.stack.data(), .ss_size = lane.stack.size()};
    lane.context.uc_link = &warp->scheduler;
    makecontext(&lane.context, RunLane, 0);
  }
  for (uintptr_t place = 0; place != kEnded;
       place = std::ranges::min_element(warp->lanes, {}, &Lane::place)->place) {
    warp->active = 0;
    for (unsigned lane = 0; lane < warp->lanes.size(); ++lane) {
      if (warp->lanes[lane].place == place) warp->active |= 1U << lane;
    }
    for (warp->lane = 0; warp->lane < warp->lanes.size(); ++warp->lane) {
      if ((warp->active >> warp->lane & 1) == 0) continue;
      swapcontext(&warp->scheduler, &warp->lanes[warp->lane].context);
    }
  }
}

}  // namespace

void RunGrid(Kernel kernel, void* argument, unsigned blocks, unsigned threads) {
  for (unsigned block = 0; block < blocks; ++block) {
    for (unsigned first = 0; first < threads; first += kLanes) {
      Warp running{kernel, argument, block, threads, first};
      warp = &running;
      RunWarp();
      warp = nullptr;
    }
  }
}

}  // namespace stand_in

using stand_in::warp;

// What retarget.cmake calls NVVM's intrinsics.
extern "C" {

unsigned nvvm_activemask() {
  stand_in::Lane& lane = warp->lanes[warp->lane];
  lane.place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  swapcontext(&lane.context, &warp->scheduler);
  return warp->active;
}

unsigned nvvm_lanemask_lt() { return (1U << warp->lane) - 1; }
unsigned nvvm_tid_x() { return warp->first + warp->lane; }
unsigned nvvm_ntid_x() { return warp->threads; }
unsigned nvvm_ctaid_x() { return warp->block; }
}
