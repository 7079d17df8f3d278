#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The pages of web/, which are built into the program.
namespace gpurec::view {

enum class Page : uint8_t { kViewer, kReport };

// What names are shortened to. A colour comes from that text, so it is the same on every page.
constexpr size_t kNameWidth = 110;

// One file, which the browser lets load nothing else; the viewer may ask its own server. `json` is
// for its script, and must have no "</" or "<!".
std::string Html(Page page, std::string_view json);

// "run.gpurec", "0.gpurec and 7 more".
std::string TitleOf(std::span<const std::string> paths);

// 128 bits, in hex.
std::string RandomToken();

}  // namespace gpurec::view
