#pragma once

#include <cstdint>
#include <string_view>

#include "trace/event/fields.h"
#include "trace/event/values.h"

// The events that say where work came from. events.h has the rules for them.
namespace gpurec::event {

// A place in a program: a zone, a mark, a counter or a frame of a stack.
struct Site {
  static constexpr size_t kMaxCount = size_t{1} << 17;  // In one process.

  SiteId id{};
  NameId name{};
  NameId function{};
  NameId file{};      // Of a kAddress: the library,
  uint32_t line = 0;  // and the offset in it.
  NameId detail{};    // An operator's input shapes, or a range's domain.
  SiteKind kind{};

  // Of an operator, with a semicolon after each input: a tensor's type, as in "bfloat16", or for
  // some operators a whole number or a list of them, as in "[2, 2]".
  NameId arguments{};

  static constexpr bool KeepsNumbersOf(std::string_view operation) {
    return operation.starts_with("aten::convolution") ||
           operation.starts_with("aten::_scaled_dot_product_");
  }

  using E = Site;
  static constexpr uint8_t kType = 17;
  using Stored = Fields<&E::id, &E::name, &E::function, &E::file, &E::line, &E::detail, &E::kind,
                        &E::arguments>;
};

// A site and all that lie outside it: a stack, or a nest of zones.
struct Path {
  static constexpr size_t kMaxCount = size_t{1} << 18;

  PathId id{};
  PathId outer{};
  SiteId site{};

  static constexpr uint8_t kType = 30;
  using Stored = Fields<&Path::id, &Path::outer, &Path::site>;
};

// What the collector found at a kAddress. Inlined code gives several, the outermost first.
struct Symbol {
  static constexpr uint32_t kMaxInlined = 32;

  SiteId site{};
  uint32_t inlined = 0;  // How many of this site's symbols lie outside this one.
  uint32_t line = 0;
  std::string_view function;
  std::string_view file;

  using E = Symbol;
  static constexpr uint8_t kType = 31;
  using Stored = Fields<&E::site, &E::inlined, &E::line, &E::function, &E::file>;
};

// Part of several events, so it can never have more fields than these.
struct Origin {
  static constexpr uint8_t kInherited = 1;  // From the thread that waits for this one.
  static constexpr uint8_t kCaptured = 2;   // From when the work was put into a graph.
  static constexpr uint8_t kForward = 4;    // Its operator will have a backward pass.
  static constexpr uint8_t kBackward = 8;   // It is that pass, and has the operator's stack.

  ZoneId zone{};  // The innermost of `zones`.
  PathId zones{};
  PathId stack{};
  uint8_t flags = 0;

  bool operator==(const Origin&) const = default;

  using E = Origin;
  using Stored = Fields<&E::zone, &E::zones, &E::stack, &E::flags>;
};

// What the program calls one of its threads, or else one of its streams.
struct Label {
  static constexpr size_t kMaxCount = size_t{1} << 16;

  NameId name{};
  uint32_t thread = 0;
  StreamId stream{};

  static constexpr uint8_t kType = 32;
  using Stored = Fields<&Label::name, &Label::thread, &Label::stream>;
};

}  // namespace gpurec::event
