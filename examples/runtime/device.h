// What the runtime needs of a GPU API. opencl.cpp and cuda.cpp each supply it. Failures throw.
#pragma once

#include <gpurec/gpurec.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

// A part of the device's one block of memory, the arena.
struct Block {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

// The one kernel: to[i] = 2 * max(from[i + 1], 0), round the end. It cannot work in place.
struct Dispatch {
  Block from;
  Block to;
  Block counters;  // A 32-bit count for each line of its source that ends in "// counted".
};

// Work on a queue runs in order, and only Finish waits for it.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  // The adapter through which gpurec puts events on this queue.
  virtual gpurec_device Adapter() = 0;

  virtual void Write(Block to, const void* from) = 0;
  virtual void Read(Block from, void* to) = 0;
  virtual void Launch(const Dispatch& dispatch) = 0;
  virtual void WaitFor(Queue& other) = 0;
  virtual void Finish() = 0;

  // For an API that has graphs: makes one of all that `enqueue` puts on this queue.
  virtual void* Capture(const std::function<void()>& /*enqueue*/) { return nullptr; }
  virtual void LaunchGraph(void* /*graph*/) {}
};

class Device {
 public:
  struct Info {
    std::string architecture;
    bool has_graphs = false;
    const char* source = "";  // The kernel's, and where that begins.
    const char* file = "";
    uint32_t line = 0;
  };

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual Info Describe() const = 0;
  virtual std::unique_ptr<Queue> OpenQueue() = 0;
};

std::unique_ptr<Device> OpenDevice(size_t arena_bytes);

inline void Check(int status) {
  if (status != 0) throw std::runtime_error("the GPU API failed with " + std::to_string(status));
}
