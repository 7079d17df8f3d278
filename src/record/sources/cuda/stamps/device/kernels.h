#pragma once

#include <chrono>

namespace gpurec::cuda::stamps {

// How long a gate waits for the host at most, and then for the work behind it to reach the GPU.
constexpr std::chrono::nanoseconds kGateLimit = std::chrono::microseconds(100);
constexpr std::chrono::nanoseconds kGateLinger = std::chrono::microseconds(8);

// What a gate stores. The last two tie the GPU's clock to the host's.
enum GateWord : uint8_t {
  kGatePassed,      // When it let the work go.
  kGateSeenOpen,    // 0 if it gave up.
  kGateSeenClosed,  // For the last time. 0 if it was open at once.
  kGateWords,
};

constexpr unsigned kCloseThreads = 32;

// gpurec_stamp(out)  stores the time.
// gpurec_empty()  is what the others are calibrated on.
// gpurec_bracket  is a gate if `from` is 0, and else a close:
//   (out, gate, 0, limit, linger, 0)  waits for *gate not to be 0, and stores the GateWords.
//   (out, to, from, count, mark, word)  copies stamps to the host, stores a progress mark unless
//       `word` is 0, and last of all stores the time at which it began.
//
// Those two are one kernel so that the gate brings the code of the close into the GPU's caches. The
// time to fetch it would lie between the two stamps, and differs from one process to the next. So
// would the gate's stores, which it therefore makes before it lingers.
constexpr const char* kKernels = R"(
.version 6.3
.target sm_60
.address_size 64

.visible .entry gpurec_empty() { ret; }

.visible .entry gpurec_stamp(.param .u64 p_out) {
  .reg .u64 out, now;
  ld.param.u64 out, [p_out];
  mov.u64 now, %globaltimer;
  st.global.u64 [out], now;
  ret;
}

.visible .entry gpurec_bracket(.param .u64 p_out, .param .u64 p_to_or_gate, .param .u64 p_from,
                               .param .u64 p_count_or_limit, .param .u64 p_mark_or_linger,
                               .param .u64 p_word) {
  .reg .u64 now, to, from, count, index, at, word, until, linger, seen_open, seen_closed;
  .reg .u32 thread;
  .reg .pred yes;
  mov.u64 now, %globaltimer;
  ld.param.u64 from, [p_from];
  setp.eq.u64 yes, from, 0;
  @yes bra GATE;

  ld.param.u64 to, [p_to_or_gate];
  ld.param.u64 count, [p_count_or_limit];
  mov.u32 thread, %tid.x;
  cvt.u64.u32 index, thread;
COPY:
  setp.ge.u64 yes, index, count;
  @yes bra COPIED;
  mad.lo.u64 at, index, 8, from;
  ld.global.u64 word, [at];
  mad.lo.u64 at, index, 8, to;
  st.global.u64 [at], word;
  add.u64 index, index, 32;
  bra COPY;
COPIED:
  membar.sys;
  bar.sync 0;
  setp.ne.u32 yes, thread, 0;
  @yes ret;
  ld.param.u64 at, [p_mark_or_linger];
  ld.param.u64 word, [p_word];
  setp.ne.u64 yes, word, 0;
  @yes st.volatile.global.u64 [at], word;
  ld.param.u64 at, [p_out];
  st.volatile.global.u64 [at], now;
  ret;

GATE:
  ld.param.u64 at, [p_to_or_gate];
  ld.param.u64 until, [p_count_or_limit];
  ld.param.u64 linger, [p_mark_or_linger];
  mov.u64 seen_open, 0;
  mov.u64 seen_closed, 0;
  add.u64 until, until, now;
WAIT:
  ld.volatile.global.u64 word, [at];
  setp.ne.u64 yes, word, 0;
  @yes bra OPEN;
  mov.u64 seen_closed, now;
  mov.u64 now, %globaltimer;
  setp.lt.u64 yes, now, until;
  @yes bra WAIT;
  mov.u64 until, now;
  bra TELL;
OPEN:
  mov.u64 seen_open, %globaltimer;
  add.u64 until, seen_open, linger;
TELL:
  ld.param.u64 at, [p_out];
  st.volatile.global.u64 [at], until;
  st.volatile.global.u64 [at + 8], seen_open;
  st.volatile.global.u64 [at + 16], seen_closed;
LINGER:
  mov.u64 now, %globaltimer;
  setp.lt.u64 yes, now, until;
  @yes bra LINGER;
  // Later than any tick of the clock explains, so another process has had the GPU.
  add.u64 until, until, 2000;
  setp.gt.u64 yes, now, until;
  @yes st.volatile.global.u64 [at], now;
  ret;
}
)";

}  // namespace gpurec::cuda::stamps
