#include "base/text.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <utf8.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "base/process.h"
#include "base/quantity.h"

namespace gpurec {
namespace {

using namespace std::chrono_literals;

RC_GTEST_PROP(Printable, IsValidTextWithNoControlCode, (const std::vector<uint8_t>& bytes)) {
  const std::string text = Printable(std::string(bytes.begin(), bytes.end()));
  RC_ASSERT(utf8::is_valid(text.begin(), text.end()));
  RC_ASSERT(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
}

TEST(ValidUtf8, SpellsOutOnlyTheBadBytes) {
  EXPECT_EQ(ValidUtf8("é\n\xff\xc3"), "é\n\\xff\\xc3");
  EXPECT_EQ(ValidUtf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

TEST(Ellipsize, CountsCharactersAndNotBytes) {
  EXPECT_EQ(Ellipsize("ééééé", 5), "ééééé");
  EXPECT_EQ(Ellipsize("éééééé", 5), "éé...");
}

TEST(ShellWords, CanBePastedIntoAShell) {
  const std::vector<std::string> words{"./a.out", "", "it's $5"};
  EXPECT_EQ(ShellWords(words), R"(./a.out '' 'it'\''s $5')");
}

// The pages are held to the same table.
TEST(Quantities, AreWrittenAsTheTableSays) {
  std::ifstream table("quantities.tsv");
  std::string line;
  int rows = 0;
  for (std::getline(table, line); std::getline(table, line); ++rows) {
    const std::vector<std::string> cells = Split(line, '\t');
    const int64_t value = std::stoll(cells.at(1));
    const auto amount = static_cast<uint64_t>(value);
    const std::map<std::string, std::string> texts{
        {"duration", FormatDuration(Duration(value))},
        {"bytes", FormatBytes(amount)},
        {"count", FormatCount(amount)},
        {"share", FormatShare(Duration(value), 10'000ns)}};
    EXPECT_EQ(texts.at(cells[0]), cells.at(2));
  }
  EXPECT_GT(rows, 0);
  EXPECT_EQ(Counted(8120, "kernel"), "8,120 kernels");
}

TEST(ParseBytes, TakesBothKindsOfUnitAndNothingElse) {
  EXPECT_EQ(ParseBytes("4096"), 4096);
  EXPECT_EQ(ParseBytes("200MB"), 200'000'000);
  EXPECT_EQ(ParseBytes("1.5 KiB"), 1536);
  for (const char* bad : {"", "MB", "-1", "1.2.3", "5 parsecs", "99999999999TB"}) {
    EXPECT_EQ(ParseBytes(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace gpurec
