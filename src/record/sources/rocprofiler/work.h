#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "record/sources/common/device_clock.h"
#include "record/sources/rocprofiler/kernels.h"
#include "record/sources/rocprofiler/places.h"
#include "record/sources/rocprofiler/scratch.h"

namespace gpurec::rocprofiler {

// What one call gave the GPU. HIP makes any number of dispatches and transfers of it, its pieces: a
// copy may be a kernel or be done in parts, and a launch may first have to load its code.
struct Order {
  // With the number of a piece, from 1, it is the tag that comes back in that piece's record.
  static constexpr int kPieceBits = 24;
  static constexpr uint32_t kMaxPieces = (1U << kPieceBits) - 1;

  uint64_t serial = 0;
  event::Transfer op;  // What is known at the launch. Its `kind` is kUnknown if there was none.
  Time launched;
  uint32_t pieces = 0;
  uint32_t last_kernel = 0;
  bool wanted = true;  // Or else its records are dropped.

  uint64_t Tag() const { return (serial << kPieceBits) | pieces; }
};

// Makes results of rocprofiler-sdk's records.
// Ownership: borrows all its arguments.
// Threads: any, under a lock that is never held across a call that can wait. May throw
// std::bad_alloc.
class Work {
 public:
  Work(const Sdk& sdk, recorder::Recorder& recorder, Places& places, Kernels& kernels,
       Scratch& scratch)
      : sdk_(sdk), recorder_(recorder), places_(places), kernels_(kernels), scratch_(scratch) {}

  // Once its call has returned. Its records may have come already.
  void Expect(const Order& order);

  // `dropped` counts from the start.
  void OnRecords(std::span<rocprofiler_record_header_t*> records, uint64_t dropped);

  // For each transfer that rocprofiler-sdk begins to time.
  void CountCopy() { ++copies_; }

  // Whether any of those has yet to give its record.
  bool HasCopies() const { return copies_ > 0; }

  bool IsIdle();

 private:
  using Record = rocprofiler_buffer_tracing_kernel_dispatch_record_t;

  // Beyond this the oldest are taken to have lost their records.
  static constexpr size_t kMaxPending = size_t{1} << 20;

  struct Piece {
    uint64_t serial = 0;  // 0 if it was not wanted.
    uint32_t number = 0;
    Time start;
    Time end;
    bool timed = false;
    rocprofiler_memory_copy_operation_t direction{};  // NONE for a dispatch.
    rocprofiler_kernel_dispatch_info_t dispatch{};
  };

  struct Pending {
    Order order;  // With no pieces until its call has returned.
    uint32_t received = 0;
    std::vector<Piece> early;
  };

  Piece Read(const Record& record, bool is_copy) const;
  bool Add(Pending& pending, const Piece& piece);
  void ReportAlone(const Order& order, const Piece& piece);
  void ReportKernel(const Order& order, const event::Op& op, const Piece& piece);
  void StateError(const event::Op& op);

  const Sdk& sdk_;
  recorder::Recorder& recorder_;
  Places& places_;
  Kernels& kernels_;
  Scratch& scratch_;
  std::atomic<int64_t> copies_ = 0;
  std::mutex mutex_;
  std::map<uint64_t, Pending> pending_;
  sources::DeviceClock clock_;
  Duration error_{};  // Of the clock, over the latest records.
  std::map<event::DeviceId, Duration> stated_;
  uint64_t dropped_ = 0;
};

// "Memcpy HtoD".
event::NameId NameOfCopy(recorder::Recorder& recorder, event::Memory from, event::Memory to);

}  // namespace gpurec::rocprofiler
