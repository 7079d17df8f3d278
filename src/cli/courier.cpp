#include "cli/courier.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace gpurec::cli {
namespace {

constexpr auto kPatience = std::chrono::seconds(2);

struct Mailbag {
  pid_t owner = 0;
  bool has_thread = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> lines;  // The first stays until it has been written.
};

// Never destroyed: the thread may be stuck in a write when the process ends.
Mailbag& Bag() {
  static auto* const bag = new Mailbag();
  return *bag;
}

void WriteAll(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(STDERR_FILENO, text.data(), text.size());
    if (count < 0 && errno != EAGAIN) return;
    // The program shares the open file, and may have told it not to block.
    pollfd room{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
    if (count < 0) poll(&room, 1, -1);
    if (count > 0) text.remove_prefix(static_cast<size_t>(count));
  }
}

[[noreturn]] void Deliver() {
  Mailbag& bag = Bag();
  std::unique_lock lock(bag.mutex);
  while (true) {
    bag.changed.wait(lock, [&] { return !bag.lines.empty(); });
    const std::string& line = bag.lines.front();
    lock.unlock();
    WriteAll(line);
    lock.lock();
    bag.lines.pop_front();
    bag.changed.notify_all();
  }
}

}  // namespace

Courier::Courier() { Bag().owner = getpid(); }

Courier::~Courier() {
  Flush();
  Bag().owner = 0;
}

bool Courier::Take(const std::string& line) {
  Mailbag& bag = Bag();
  if (bag.owner != getpid()) return false;
  try {
    if (!bag.has_thread) std::thread(Deliver).detach();
  } catch (const std::system_error&) {
    return false;
  }
  bag.has_thread = true;
  const std::scoped_lock lock(bag.mutex);
  bag.lines.push_back(line);
  bag.changed.notify_all();
  return true;
}

void Courier::Flush() {
  Mailbag& bag = Bag();
  std::unique_lock lock(bag.mutex);
  for (size_t left = bag.lines.size(); left > 0; left = bag.lines.size()) {
    if (!bag.changed.wait_for(lock, kPatience, [&] { return bag.lines.size() < left; })) return;
  }
}

}  // namespace gpurec::cli
