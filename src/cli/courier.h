#pragma once

#include <string>

namespace gpurec::cli {

// While one exists, this process's messages go to stderr from a thread of their own, so a pipe that
// nobody reads holds up nothing else. A forked child writes its own.
// Threads: one makes it and sends. The thread starts with that one's signal mask.
class Courier {
 public:
  Courier();
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();  // Flushes.

  // False if the caller must write it.
  static bool Take(const std::string& line);

  // Waits until all has been written, or nothing has for two seconds.
  static void Flush();
};

}  // namespace gpurec::cli
