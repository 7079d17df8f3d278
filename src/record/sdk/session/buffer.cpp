// The in-memory sink.

#include <mutex>
#include <new>
#include <string>

#include "record/sdk/boundary.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C ABI names it.
struct gpurec_buffer {
  std::mutex mutex;
  std::string bytes;
  gpurec_sink sink{.size = sizeof(sink), .self = this, .begin = Begin, .write = Write};

  static int Begin(void* self) {
    auto& buffer = *static_cast<gpurec_buffer*>(self);
    const std::scoped_lock lock(buffer.mutex);
    buffer.bytes.clear();
    return 0;
  }

  static int Write(void* self, const gpurec_chunk* chunk) {
    auto& buffer = *static_cast<gpurec_buffer*>(self);
    return gpurec::sdk::Catching([&] {
      const std::scoped_lock lock(buffer.mutex);
      buffer.bytes.append(static_cast<const char*>(chunk->data), chunk->bytes);
      return GPUREC_OK;
    });
  }
};

gpurec_buffer* gpurec_buffer_create() { return new (std::nothrow) gpurec_buffer(); }
void gpurec_buffer_destroy(gpurec_buffer* buffer) { delete buffer; }

const gpurec_sink* gpurec_buffer_sink(gpurec_buffer* buffer) {
  return buffer != nullptr ? &buffer->sink : nullptr;
}

size_t gpurec_buffer_read(gpurec_buffer* buffer, void* into, size_t room) {
  if (buffer == nullptr) return 0;
  const std::scoped_lock lock(buffer->mutex);
  if (into != nullptr) buffer->bytes.copy(static_cast<char*>(into), room);
  return buffer->bytes.size();
}
