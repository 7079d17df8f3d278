#include "show/view/page.h"

#include <fmt/format.h>
#include <web_assets.h>  // Made by web/embed.cmake.

#include <random>

#include "base/file.h"
#include "base/json_writer.h"
#include "base/quantity.h"
#include "base/text.h"

namespace gpurec::view {
namespace {

// For web/shared/format.js.
std::string UnitsJson() {
  JsonWriter json;
  const auto add = [&](const char* key, std::span<const Unit> units) {
    json.Key(key).BeginArray();
    for (const Unit& unit : units) json.BeginArray().Values(unit.name, unit.size).EndArray();
    json.EndArray();
  };
  json.BeginObject();
  add("time", kTimeUnits);
  add("size", kDecimalUnits);
  return json.EndObject().Take();
}

}  // namespace

std::string Html(Page page, std::string_view json) {
  const bool is_viewer = page == Page::kViewer;
  return fmt::format(
      R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; img-src data:; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; connect-src {connect}">
<title>gpurec</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">{style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script id="data" type="application/json">{json}</script>
<script nonce="{nonce}">const UNITS = {units};{script}</script>
</html>
)",
      fmt::arg("nonce", RandomToken()), fmt::arg("connect", is_viewer ? "'self'" : "'none'"),
      fmt::arg("style", is_viewer ? kViewerCss : kReportCss), fmt::arg("json", json),
      fmt::arg("units", UnitsJson()), fmt::arg("script", is_viewer ? kViewerJs : kReportJs));
}

std::string TitleOf(std::span<const std::string> paths) {
  std::string_view first = paths.front();
  while (first.size() > 1 && first.ends_with('/')) first.remove_suffix(1);
  const std::string name = ValidUtf8(BaseName(first));
  return paths.size() > 1 ? fmt::format("{} and {} more", name, paths.size() - 1) : name;
}

std::string RandomToken() {
  std::random_device random("/dev/urandom");
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace gpurec::view
