#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace workload {

// What the conformance suite asks of a GPU API. Each backend has one implementation. A failure
// throws.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // "tick" or "tock", as 2 blocks of 32 threads.
  virtual void Launch(const std::string& kernel) = 0;

  // Launches "spin", which never ends.
  virtual void Hang() = 0;

  // Makes a launch that the API refuses.
  virtual void LaunchBadly() = 0;

  // Records tick, tock, tick as a graph and replays that.
  virtual void Replay(int times) = 0;

  // Fills a buffer, writes over half of it, reads all of it back and checks what came.
  virtual void RoundTrip(size_t bytes) = 0;

  virtual void Synchronize() = 0;
};

// The first call starts the API.
std::unique_ptr<Stream> OpenStream();

constexpr char kFillByte = 0x11;
constexpr char kWrittenByte = 0x22;

// Throws unless `bytes` is what a RoundTrip should bring back.
void CheckRoundTrip(const std::string& bytes);

}  // namespace workload
