#pragma once

#include <string_view>

#include "trace/event/values.h"

namespace gpurec::recorder {

// A site before its names have ids.
struct SiteText {
  std::string_view name;
  std::string_view function;
  std::string_view file;
  std::string_view detail;
  uint32_t line = 0;
  event::SiteKind kind{};
  std::string_view arguments;

  bool is_frame() const {
    return kind == event::SiteKind::kFrame || kind == event::SiteKind::kAddress ||
           kind == event::SiteKind::kModule;
  }
};

}  // namespace gpurec::recorder
