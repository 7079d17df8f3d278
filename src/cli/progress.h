#pragma once

#include <chrono>
#include <cstdint>

namespace gpurec::cli {

// A line on stderr that says how far long work has come, if that is a terminal. It goes with the
// object.
class Progress {
 public:
  explicit Progress(const char* activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void operator()(uint64_t bytes_done, uint64_t bytes_in_all);

 private:
  const char* activity_;
  std::chrono::steady_clock::time_point due_;
  bool shown_ = false;
};

}  // namespace gpurec::cli
