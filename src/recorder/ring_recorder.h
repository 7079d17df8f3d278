#pragma once

#include <pthread.h>

#include "recorder/definitions.h"
#include "recorder/recorder.h"
#include "ring/directory.h"

namespace gpurec::recorder {

// The Recorder, writing to this process's ring. A process has one in use at a time.
// Ownership: owns the ring's mapping, and each thread's writers until that thread ends.
class RingRecorder final : public Recorder {
 public:
  // Throws Error or std::bad_alloc.
  RingRecorder(ring::MappedRing mapped, const Clock& clock);

  event::NameId Intern(std::string_view text) noexcept override;
  event::DeviceId AddDevice(event::Device device) noexcept override;
  void Note(std::string_view text) noexcept override;
  bool Begin(const event::Call& call) noexcept override;
  bool Begin(const event::Launch& launch) noexcept override;
  void End(const event::CallEnd& end) noexcept override;
  void Report(const event::Kernel& kernel) noexcept override;
  void Report(const event::Transfer& transfer) noexcept override;
  void Report(const event::ClockError& error) noexcept override;
  void Lose(event::LossKind kind, uint64_t count) noexcept override;

  // Marks the ending as orderly. Events may still follow, from later exit handlers.
  void NoteExit(int status) noexcept;

  // For the child of a fork, which has neither the ring nor the other threads.
  void Abandon() noexcept;

 private:
  struct ThreadWriters;

  ThreadWriters* Writers() noexcept;
  ThreadWriters* AttachThread() noexcept;

  template <class Event>
  bool BeginCall(const Event& event) noexcept;
  template <class Event>
  void ReportOp(const Event& event) noexcept;
  template <class Define>
  auto Defining(Define define) noexcept;

  // NOLINTNEXTLINE(readability-identifier-naming)
  // Initial-exec spares the hot path a call, for 8 bytes of the loader's spare static space.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local ThreadWriters* writers_;

  ring::MappedRing mapped_;
  Definitions definitions_;
  pthread_key_t thread_end_{};
  bool abandoned_ = false;
};

}  // namespace gpurec::recorder
