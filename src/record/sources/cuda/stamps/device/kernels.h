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
// gpurec_gate(out, gate, limit, linger)  waits for *gate not to be 0, and stores the GateWords.
// gpurec_close(out, to, from, count, mark, word)  copies stamps to the host, stores a progress mark
//     unless `word` is 0, and last of all stores the time at which it began.
// gpurec_empty()  is what the others are calibrated on.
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

.visible .entry gpurec_gate(.param .u64 p_out, .param .u64 p_gate, .param .u64 p_limit,
                            .param .u64 p_linger) {
  .reg .u64 out, gate, until, linger, now, word, seen_open, seen_closed;
  .reg .pred yes;
  ld.param.u64 out, [p_out];
  ld.param.u64 gate, [p_gate];
  ld.param.u64 until, [p_limit];
  ld.param.u64 linger, [p_linger];
  mov.u64 seen_open, 0;
  mov.u64 seen_closed, 0;
  mov.u64 now, %globaltimer;
  add.u64 until, until, now;
WAIT:
  ld.volatile.global.u64 word, [gate];
  setp.ne.u64 yes, word, 0;
  @yes bra OPEN;
  mov.u64 seen_closed, now;
  mov.u64 now, %globaltimer;
  setp.lt.u64 yes, now, until;
  @yes bra WAIT;
  bra PASS;
OPEN:
  mov.u64 seen_open, %globaltimer;
  add.u64 until, seen_open, linger;
LINGER:
  mov.u64 now, %globaltimer;
  setp.lt.u64 yes, now, until;
  @yes bra LINGER;
PASS:
  st.global.u64 [out], now;
  st.global.u64 [out + 8], seen_open;
  st.global.u64 [out + 16], seen_closed;
  ret;
}

.visible .entry gpurec_close(.param .u64 p_out, .param .u64 p_to, .param .u64 p_from,
                             .param .u64 p_count, .param .u64 p_mark, .param .u64 p_word) {
  .reg .u64 now, to, from, count, index, at, word;
  .reg .u32 thread;
  .reg .pred yes;
  mov.u64 now, %globaltimer;
  ld.param.u64 to, [p_to];
  ld.param.u64 from, [p_from];
  ld.param.u64 count, [p_count];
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
  ld.param.u64 at, [p_mark];
  ld.param.u64 word, [p_word];
  setp.ne.u64 yes, word, 0;
  @yes st.volatile.global.u64 [at], word;
  ld.param.u64 at, [p_out];
  st.volatile.global.u64 [at], now;
  ret;
}
)";

}  // namespace gpurec::cuda::stamps
