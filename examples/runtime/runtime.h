// A small GPU runtime with tracing built in.
#pragma once

#include <gpurec/gpurec.hpp>

#include <span>
#include <vector>

#include "arena.h"
#include "device.h"

// Dispatches that are recorded once and run many times.
struct CommandBuffer {
  std::string name;
  std::vector<Dispatch> dispatches;
  gpurec::List zones;
  void* graph = nullptr;  // Without one, each replay enqueues the dispatches anew.
};

// Copies go on one queue and kernels on another. Only Download waits.
class Runtime {
 public:
  Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  Arena& arena() { return arena_; }

  // `values` must stay as they are until the next Download.
  Block Upload(std::span<const float> values);
  void Run(Block from, Block to);
  std::vector<float> Download(Block block);

  // Applies the kernel to `block` twice for each layer, by way of scratch.
  CommandBuffer Record(const std::string& name, Block block, int layers);
  void Replay(const CommandBuffer& commands);

  // Reads what the kernel has counted since the last time.
  void ReportCounters();

 private:
  struct TracedQueue {
    TracedQueue(Device& device, const char* name);
    void Log(gpurec_queue_op op, uint64_t bytes = 0) const;
    void WaitFor(const TracedQueue& other) const;

    std::unique_ptr<Queue> queue;
    gpurec_device adapter;
    gpurec::Stream stream;
    gpurec::List zones;  // Of what is enqueued outside any command buffer.
  };

  void Enqueue(const CommandBuffer& commands) const;
  Block Scratch(uint32_t bytes);
  void ReportScratch(gpurec_scratch_op op, uint32_t bytes, const std::function<void()>& work) const;
  void ResetCounters();

  std::unique_ptr<Device> device_;
  Device::Info info_;
  TracedQueue transfer_;
  TracedQueue compute_;
  gpurec_gpu gpu_;
  Arena arena_;
  std::vector<gpurec_site> counted_lines_;
  Block counters_;
  std::vector<Block> scratch_;  // Command buffers may still use the smaller ones.
};
