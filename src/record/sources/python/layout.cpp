#include "record/sources/python/layout.h"

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <string>

#include "record/sources/python/frames.h"

namespace gpurec::python {
namespace {

// clang-format off
constexpr auto kLayouts = std::to_array<Layout>({
    {24, -1, 32, 24, 96, -1, 352, 176,  36, 40, 104, 112, 120,  -1,  48, 72, 0,  176, 352,  -1, 816,  -1,  -1,  10},
    {56,  8, 32, 48, 56, 69,  72, 184,  48, 72, 112, 128, 136, 168,  48, 72, 0,  152, 360,  -1, 848,  -1,  -1,  11},
    {56,  0,  0,  8, 56, 70,  72, 192,  48, 68, 112, 128, 136, 176,  40, 56, 0,  136,  -1, 384, 312,  -1,  -1,  12},
    {72, -1,  0,  8, 56, 70,  72, 200,  48, 68, 112, 128, 136, 184,  40, 56, 8,  152,  -1,  16,  -1,  80, 576,  13},
    {72, -1,  0,  8, 56, 74,  80, 208,  48, 68, 112, 128, 136, 192,  40, 56, 8,  152,  -1,  16,  -1,  88, 656,  14},
});
// clang-format on

constexpr int kTypeSize = 32;

}  // namespace

const Layout* LayoutOf(std::string_view version, const char* code_type) {
  const std::string_view number = version.substr(0, version.find(' '));
  const bool released = number.find_first_not_of("0123456789.+") == std::string_view::npos;
  if (!released || version.find("free-threading") != std::string_view::npos) return nullptr;
  const auto* layout = std::ranges::find_if(kLayouts, [&](const Layout& known) {
    return number.starts_with("3." + std::to_string(known.series) + ".");
  });
  // A build that traces references has longer objects.
  const bool fits = layout != kLayouts.end() &&
                    OwnMemory::Read<ssize_t>(code_type, kTypeSize) == layout->code_size;
  return fits ? layout : nullptr;
}

}  // namespace gpurec::python
