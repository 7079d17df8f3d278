#include "record/sources/host/quota.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/file.h"
#include "base/text.h"

namespace gpurec::host {
namespace {

constexpr std::string_view kThrottledKey = "nr_throttled ";
constexpr size_t kLongestStat = 4 * kKiB;

}  // namespace

// A line is "0::/path", or in the first version "4:cpu,cpuacct:/path". A container may have its own
// group mounted as the root, so that only the top of the path is there.
Quota::Quota() {
  for (const std::string& line : Split(ReadSmallFile("/proc/self/cgroup").value_or(""), '\n')) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::vector<std::string> controllers = Split(line.substr(first, second - first), ',');
    if (!controllers.empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    std::string folder = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    files_.push_back(JoinPath(folder, "cpu.stat"));
    for (const std::string& name : Split(line.substr(second + 1), '/')) {
      folder = JoinPath(folder, name);
      files_.push_back(JoinPath(folder, "cpu.stat"));
    }
  }
  throttled_ = CountThrottled();
}

uint64_t Quota::CountThrottled() const {
  uint64_t count = 0;
  for (const std::string& file : files_) {
    const std::string text = ReadSmallFile(file, kLongestStat).value_or("");
    if (const size_t at = text.find(kThrottledKey); at != std::string::npos) {
      count += std::strtoull(&text[at + kThrottledKey.size()], nullptr, 10);
    }
  }
  return count;
}

bool Quota::RanOutLately(Time now) {
  using namespace std::chrono_literals;
  if (now >= next_reading_) {
    next_reading_ = now + 20ms;
    const uint64_t count = CountThrottled();
    if (count > std::exchange(throttled_, count)) lately_until_ = now + 250ms;
  }
  return now < lately_until_;
}

}  // namespace gpurec::host
