#pragma once

#include <map>

#include "read/files/capture/capture.h"
#include "read/files/chrome/chrome_event.h"

namespace gpurec::imports {

// Gives their meaning to spans with no category that we know. XLA and rocprof v1 tell a GPU's work
// only by the names of its process and thread, which may come anywhere in the file, so the spans
// wait for its end. Those on any other track are zones.
// Ownership: borrows `capture`.
// Threads: one at a time.
class GpuTracks {
 public:
  explicit GpuTracks(Capture& capture) : capture_(capture) {}

  // `span` is `event` as a zone.
  void Take(Record span, const ChromeEvent& event);

  void Finish();

 private:
  enum class Track : uint8_t {
    kHost,
    kXlaDevice,
    kRocprofDevice,
    kRocprofCopies,
    kRocprofBarriers,
    kRocprofCalls,
    kRocprofMarkers,
  };

  struct Meaning {
    Track track{};
    uint32_t ordinal = 0;
  };

  static Meaning MeaningOf(std::string_view process_name);

  void Resolve(const Keyed::Key& key, Record span, const Meaning& meaning);
  void AddOnXlaDevice(Record span, uint32_t ordinal);
  void AddRocprofCopy(Record span);
  void AddWork(Record op, event::OpKind kind, uint16_t device);
  void AddCall(const Record& call);
  void AddZone(const Record& zone);
  ThreadId RocprofThread(const Keyed::Key& key, const Record& span);
  event::NameId NameOf(const Record& span) const;

  Capture& capture_;

  // A key holds the pid and tid in rocprof's args, or 0. `track` is its "dev-id" from 1.
  Sorter waiting_;
  bool has_xla_ = false;
  bool has_rocprof_ = false;
  std::map<uint32_t, uint16_t> rocprof_devices_;  // Those with work, by ordinal.
};

}  // namespace gpurec::imports
