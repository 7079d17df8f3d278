// Control flow of many shapes, for comparing our counts of lines with those of llvm-cov.

#include "collatz.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define TWICE(statement) \
  do {                   \
    statement;           \
    statement;           \
  } while (0)

template <int kRounds>
__device__ int Mix(int x) {
  if constexpr (kRounds > 1) {
    x += 1;
  } else {
    x -= 1;
  }
  for (int round = 0; round < kRounds; ++round) {
    if (round == x) continue;
    if (round > 5) break;
    x ^= round;
  }
  return x;
}

struct Guard {
  __device__ explicit Guard(int x) : value(x > 3 ? x : -x) {}
  __device__ ~Guard() {
    if (value == 1000) value = 0;
  }

  int value;
};

extern "C" __global__ void KERNEL(int* results) {
  const int thread = __nvvm_read_ptx_sreg_tid_x();
  const Guard guard(thread);
  int x = thread;

  // A function within a function.
  const auto large = [&](int y) {
    if (y > 100) return true;
    return false;
  };
#if 0
  skipped
#endif
  switch (x % 4) {
    case 0: TWICE(++x);
    case 1: x = MAX(x, MAX(7, guard.value)); break;
    case 9: x = 0; break;
    default:
      if (x > 50 || (x < 3 && large(x))) goto out;
  }
  do {
    x = Mix<1>(x) + Mix<9>(x);
  } while (x < 0 && x > 0);
out:
  results[thread] = x;
  return;
  x = 3;
}
