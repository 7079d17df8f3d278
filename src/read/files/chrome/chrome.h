#pragma once

#include "read/files/capture/capture.h"
#include "read/files/chrome/chrome_event.h"
#include "read/files/chrome/gpu_tracks.h"
#include "read/files/chrome/rocm_devices.h"

namespace gpurec::imports {

// Reads Chrome's trace-event format, and gives the categories of Kineto, PyTorch's profiler, their
// meaning. Throws what Json does.
// Ownership: borrows both arguments.
class ChromeReader {
 public:
  ChromeReader(Json& json, Capture& capture) : json_(json), capture_(capture) {}

  // Takes the value of one member of the file's object.
  void ReadMember(std::string_view key);

  // Takes the array of events. False if it is not closed.
  bool ReadEvents();

  // After the last event, also of a file that is broken.
  void Finish();

 private:
  void ReadDevice();
  void TakeEvent();
  void TakeSpan();
  void TakeCall(Record call);
  void TakeOp(Record op, event::OpKind kind);
  void TakeHalf(Kind kind, bool begins);
  void TakeInstant();
  void TakeMemory(Record record);
  void TakeCounter();
  void TakeMetadata();

  ProcessId Process();
  ThreadId Thread();
  Record OnStream(Record record);

  Json& json_;
  Capture& capture_;
  ChromeEvent event_;
  GpuTracks tracks_{capture_};
  RocmDevices rocm_devices_{capture_};
  bool kineto_ = false;
  std::pair<int64_t, int64_t> last_identity_;
  ThreadId last_thread_{};
};

}  // namespace gpurec::imports
