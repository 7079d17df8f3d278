#include <fmt/format.h>

#include "read/files/capture/formats.h"
#include "read/files/chrome/chrome.h"
#include "read/files/parse/refusal.h"

namespace gpurec::imports {

void ReadJson(Reader& content, Capture& capture) {
  Json json(content, capture.remarks);
  ChromeReader chrome(json, capture);
  try {
    if (json.Peek() == '{') {
      json.Members([&](std::string_view key) {
        if (key == "rocprofiler-sdk-tool") {
          ReadRocprofResults(json, capture);
        } else {
          chrome.ReadMember(std::string(key));
        }
      });
    } else if (!chrome.ReadEvents()) {
      capture.remarks.Say(
          Harm::kMended,
          "its array is not closed, as Chrome's format allows; it may have been cut short");
    }
    if (!json.AtEnd()) {
      capture.remarks.Say(Harm::kDamaged,
                          fmt::format("all after byte {}, where its JSON ends, was skipped; keep "
                                      "each trace in a file of its own",
                                      json.offset()));
    }
  } catch (const Json::Broken&) {
    json.ReportBreak();
  }
  if (capture.format.empty()) throw NotATrace();
  chrome.Finish();
}

}  // namespace gpurec::imports
