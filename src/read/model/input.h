#pragma once

#include "base/units.h"

namespace gpurec::model {

// One file on its way into a Builder, a piece at a time. Failures throw Error.
// Threads: one at a time.
class Input {
 public:
  Input() = default;
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  virtual ~Input() = default;

  // False at the end of the file.
  virtual bool Step() = 0;

  // Makes rows of all that is still open.
  virtual void Finish() = 0;

  // The latest time so far. The input that is furthest behind is stepped next.
  virtual Time position() const = 0;

  // No operation still to come starts before this.
  virtual Time Settled() const = 0;

  virtual uint64_t bytes_read() const = 0;
};

}  // namespace gpurec::model
