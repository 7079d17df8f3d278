#pragma once

#include <optional>
#include <string>

#include "cli/watch/options.h"
#include "cli/watch/voice.h"
#include "show/view/server.h"

namespace gpurec::cli {

// Where the metrics go. If they cannot, it says so once and keeps trying.
// Ownership: borrows both arguments.
// Threads: one at a time.
class Outlet {
 public:
  Outlet(const MetricsPlace& place, Voice& voice) : place_(place), voice_(voice) {}

  void Publish(std::string text);

  // Answers scrapers for that long. False, at once, if it does not listen.
  bool Serve(Duration time);

 private:
  void Listen();

  const MetricsPlace& place_;
  Voice& voice_;
  std::string text_;
  std::optional<view::Server> server_;
};

}  // namespace gpurec::cli
