// A very small GPU runtime with tracing built in: an arena of tensors, and command buffers.

#include <gpurec/gpurec.hpp>

#include <iostream>
#include <vector>

#include "queue.h"

namespace {

struct Tensor {
  size_t offset;
  size_t count;
};

class Runtime {
 public:
  Runtime() {
    gpurec_alloc(backing_, queue_->Address(), kArenaFloats * sizeof(float));
    gpurec_events_enable(GPUREC_QUEUE_EVENTS, 1024);
  }
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { gpurec_free(backing_, queue_->Address()); }

  Tensor Upload(std::span<const float> values) {
    const Tensor tensor{.offset = used_, .count = values.size()};
    used_ += values.size();
    GPUREC_RESERVE(tensors_, AddressOf(tensor), values.size_bytes());
    GPUREC_STREAM_ZONE(commands_.get(), GPUREC_VERBOSITY_COARSE, "upload");
    queue_->Write(tensor.offset, values);
    Note(GPUREC_QUEUE_COPY, values.size_bytes());
    return tensor;
  }

  // Only the latest tensor can be released.
  void Release(Tensor tensor) {
    GPUREC_RELEASE(tensors_, AddressOf(tensor));
    used_ = tensor.offset;
  }

  // One command buffer.
  void Execute(Tensor tensor, int layers) {
    GPUREC_ZONE("execute");
    {
      GPUREC_STREAM_ZONE(commands_.get(), GPUREC_VERBOSITY_COARSE, "model");
      for (int layer = 0; layer < layers; ++layer) {
        const std::string name = "layer " + std::to_string(layer);
        gpurec_site site =
            GPUREC_SITE(name.c_str(), "forward", "model.txt", static_cast<uint32_t>(layer + 1));
        const gpurec::StreamZone zone(commands_.get(), GPUREC_VERBOSITY_FINE, site);
        queue_->Double(tensor.offset, tensor.count);
        Note(GPUREC_QUEUE_DISPATCH, 0);
      }
    }
    gpurec_list_submit(commands_.get());
  }

  std::vector<float> Download(Tensor tensor) {
    GPUREC_ZONE("download");
    std::vector<float> values(tensor.count);
    queue_->ReadAndWait(tensor.offset, values);
    gpurec_stream_collect(stream_.get(), GPUREC_WAIT);
    gpurec_events_flush(GPUREC_QUEUE_EVENTS);
    return values;
  }

 private:
  static constexpr size_t kArenaFloats = size_t{1} << 20;

  const char* AddressOf(Tensor tensor) const {
    return queue_->Address() + (tensor.offset * sizeof(float));
  }

  static void Note(gpurec_queue_op op, size_t bytes) {
    gpurec_queue_event event{.size = sizeof(event), .op = op, .bytes = bytes};
    gpurec_queue_event_record(&event);
  }

  std::unique_ptr<Queue> queue_ = OpenQueue(kArenaFloats);
  gpurec::Stream stream_ = gpurec::MakeStream(queue_->TracingDevice(), "main queue");
  gpurec::List commands_ = gpurec::MakeList(stream_);
  gpurec_pool* backing_ = gpurec_pool_open("arena", GPUREC_LEVEL_BACKING);
  gpurec_pool* tensors_ = gpurec_pool_open("tensors", GPUREC_LEVEL_POOL);
  size_t used_ = 0;
};

}  // namespace

int main() try {
  Runtime runtime;
  const std::vector<float> ones(1 << 16, 1);
  float last = 0;
  for (int request = 0; request < 5; ++request) {
    GPUREC_STEP("request");
    const Tensor tensor = runtime.Upload(ones);
    runtime.Execute(tensor, 3);
    last = runtime.Download(tensor).back();
    runtime.Release(tensor);
  }
  std::cout << last << '\n';
} catch (const std::exception& error) {
  std::cerr << "runtime: " << error.what() << '\n';
  return 1;
}
