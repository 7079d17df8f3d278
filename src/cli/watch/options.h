#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/live/triggers.h"
#include "cli/verb.h"
#include "record/ring/settings.h"

// The watcher: a process beside `gpurec run` that reads the trace as it grows, to save windows of
// it and to feed Prometheus.
namespace gpurec::cli {

struct SaveOptions {
  analysis::Triggers triggers;
  std::string folder;
  std::string stem;   // Of the files' names.
  Duration window{};  // Before an event.
  uint64_t space = 0;
};

// A file, or else an address to listen at.
struct MetricsPlace {
  std::string text;
  sockaddr_storage address{};
  socklen_t address_size = 0;
};

struct WatchOptions {
  std::optional<SaveOptions> saves;
  std::optional<MetricsPlace> metrics;
  Duration hang_after{};
};

// The flags of `run` for those.
class WatchFlags {
 public:
  void Declare(Flags flags);

  // Nothing if no watcher is wanted. Throws UsageError.
  std::optional<WatchOptions> Apply(const std::string& trace, std::optional<Duration> hang_after,
                                    ring::Settings& settings) const;

 private:
  SaveOptions ParseSaves(const std::string& trace, const ring::Settings& settings) const;

  std::vector<std::string> events_;
  std::vector<std::string> metrics_;  // These two are lists so that an empty value is seen.
  std::vector<std::string> folder_;
  std::string window_;
  std::string space_;
};

}  // namespace gpurec::cli
