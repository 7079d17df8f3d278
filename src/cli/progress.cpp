#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/quantity.h"

namespace gpurec::cli {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr auto kQuietStart = milliseconds(500);
constexpr auto kPeriod = milliseconds(100);

void Overwrite(const std::string& line) {
  static_cast<void>(std::fputs(("\r\x1b[K" + line).c_str(), stderr));
}

}  // namespace

Progress::Progress(const char* activity)
    : activity_(activity),
      due_(isatty(STDERR_FILENO) != 0 ? steady_clock::now() + kQuietStart
                                      : steady_clock::time_point::max()) {}

Progress::~Progress() {
  if (shown_) Overwrite("");
}

void Progress::operator()(uint64_t bytes_done, uint64_t bytes_in_all) {
  const steady_clock::time_point now = steady_clock::now();
  if (now < due_) return;
  due_ = now + kPeriod;
  shown_ = true;
  Overwrite(fmt::format("gpurec: {}, {} of {}", activity_, FormatBytes(bytes_done),
                        FormatBytes(std::max(bytes_done, bytes_in_all))));
}

}  // namespace gpurec::cli
