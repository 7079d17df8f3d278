#include "recorder/ring_recorder.h"

#include <unistd.h>

#include <new>

#include "base/error.h"

namespace gpurec::recorder {

using event::LossKind;

struct alignas(64) RingRecorder::ThreadWriters {
  ring::RingWriter calls;
  ring::RingWriter ops;
};

constinit thread_local RingRecorder::ThreadWriters* RingRecorder::writers_ = nullptr;

RingRecorder::RingRecorder(ring::MappedRing mapped, const Clock& clock)
    : Recorder(clock), mapped_(std::move(mapped)), definitions_(mapped_.ring, clock) {
  // Unlike a thread_local's destructor, this one does not run ahead of the exit handlers.
  const int code = pthread_key_create(&thread_end_, [](void* writers) {
    writers_ = nullptr;
    delete static_cast<ThreadWriters*>(writers);
  });
  if (code != 0) throw SystemError("watch for the end of threads", code);
  definitions_.DescribeProcess();
}

inline RingRecorder::ThreadWriters* RingRecorder::Writers() noexcept {
  return writers_ != nullptr ? writers_ : AttachThread();
}

RingRecorder::ThreadWriters* RingRecorder::AttachThread() noexcept {
  if (abandoned_) return nullptr;
  const auto thread = static_cast<uint32_t>(gettid());
  writers_ = new (std::nothrow) ThreadWriters{.calls = {mapped_.ring, ring::Family::kCalls, thread},
                                              .ops = {mapped_.ring, ring::Family::kOps, thread}};
  pthread_setspecific(thread_end_, writers_);
  return writers_;
}

template <class Event>
bool RingRecorder::BeginCall(const Event& event) noexcept {
  ThreadWriters* writers = Writers();
  if (writers != nullptr && writers->calls.Open<event::CallEnd>(event)) [[likely]]
    return true;
  Lose(writers != nullptr ? LossKind::kCallRingFull : LossKind::kOutOfMemory, 1);
  return false;
}

template <class Event>
void RingRecorder::ReportOp(const Event& event) noexcept {
  ThreadWriters* writers = Writers();
  if (writers != nullptr && writers->ops.Append(event)) [[likely]]
    return;
  Lose(writers != nullptr ? LossKind::kOpRingFull : LossKind::kOutOfMemory, 1);
}

template <class Define>
auto RingRecorder::Defining(Define define) noexcept {
  try {
    if (!abandoned_) return define();
  } catch (const std::bad_alloc&) {
    Lose(LossKind::kOutOfMemory, 1);
  }
  return decltype(define())();
}

event::NameId RingRecorder::Intern(std::string_view text) noexcept {
  return Defining([&] { return definitions_.Intern(text); });
}

event::DeviceId RingRecorder::AddDevice(event::Device device) noexcept {
  return Defining([&] { return definitions_.AddDevice(device); });
}

void RingRecorder::Note(std::string_view text) noexcept {
  Defining([&] { definitions_.Note(text); });
}

bool RingRecorder::Begin(const event::Call& call) noexcept { return BeginCall(call); }
bool RingRecorder::Begin(const event::Launch& launch) noexcept { return BeginCall(launch); }

void RingRecorder::End(const event::CallEnd& end) noexcept {
  if (writers_ != nullptr) writers_->calls.Close(end);
}

void RingRecorder::Report(const event::Kernel& kernel) noexcept { ReportOp(kernel); }
void RingRecorder::Report(const event::Transfer& transfer) noexcept { ReportOp(transfer); }

void RingRecorder::Report(const event::ClockError& error) noexcept {
  // Not counted if it finds no room: it is no event of the program's, and another will follow.
  if (ThreadWriters* writers = Writers()) static_cast<void>(writers->ops.Append(error));
}

void RingRecorder::Lose(LossKind kind, uint64_t count) noexcept {
  if (!abandoned_) ring::CountLoss(mapped_.ring, kind, count, clock().Now());
}

void RingRecorder::NoteExit(int status) noexcept {
  constexpr int kExitCodeMask = 0xff;
  mapped_.ring.header->exit_code.store(status & kExitCodeMask, std::memory_order_relaxed);
  mapped_.ring.header->exit_ns.store(ToNs(clock().Now()), std::memory_order_release);
}

void RingRecorder::Abandon() noexcept {
  abandoned_ = true;
  writers_ = nullptr;
  pthread_key_delete(thread_end_);
}

}  // namespace gpurec::recorder
