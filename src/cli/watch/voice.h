#pragma once

#include <sys/socket.h>

#include <mutex>
#include <set>
#include <string>

#include "base/file.h"

namespace gpurec::cli {

// The watcher's messages, which `run` prints. One that finds no room on the way is dropped.
// Ownership: borrows `socket`.
// Threads: any.
class Voice {
 public:
  static constexpr size_t kMostBytes = 4096;

  explicit Voice(const File& socket) : socket_(socket) {}

  void Say(std::string_view text) const {
    send(socket_.descriptor(), text.data(), std::min(text.size(), kMostBytes),
         MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  // Unless something has been said of `trouble` before.
  void SayOnce(const std::string& trouble, std::string_view text) {
    const std::scoped_lock lock(mutex_);
    if (told_.insert(trouble).second) Say(text);
  }

 private:
  const File& socket_;
  std::mutex mutex_;
  std::set<std::string> told_;
};

}  // namespace gpurec::cli
