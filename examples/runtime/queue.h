#pragma once

#include <gpurec/gpurec.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>

// What the runtime needs of a GPU API: one block of floats on the device, and a queue of work on
// it. Failures throw.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual gpurec_device TracingDevice() = 0;
  virtual const char* Address() const = 0;

  virtual void Write(size_t offset, std::span<const float> values) = 0;
  virtual void Double(size_t offset, size_t count) = 0;
  virtual void ReadAndWait(size_t offset, std::span<float> values) = 0;
};

std::unique_ptr<Queue> OpenQueue(size_t floats);

inline void Check(int status) {
  if (status != 0) throw std::runtime_error("the GPU API failed with " + std::to_string(status));
}
