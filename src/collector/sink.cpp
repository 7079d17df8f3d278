#include "collector/sink.h"

#include "base/error.h"

namespace gpurec::collector {

void FileSink::Append(ByteView bytes) {
  try {
    file_.WriteAt(offset_, bytes);
  } catch (const SystemError&) {
    if (file_.Size() > offset_) file_.Truncate(offset_);
    throw;
  }
  offset_ += bytes.size();
}

}  // namespace gpurec::collector
