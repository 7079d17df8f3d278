#include "base/text.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <utf8.h>

#include <algorithm>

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

TEST(Quantities, HaveThreeDigits) {
  EXPECT_EQ(FormatDuration(999ns), "999 ns");
  EXPECT_EQ(FormatDuration(999'600ns), "1.00 ms");
  EXPECT_EQ(FormatDuration(34'560us), "34.6 ms");
  EXPECT_EQ(FormatDuration(90s), "1.50 min");
  EXPECT_EQ(FormatBytes(71'049), "71.0 kB");
  EXPECT_EQ(FormatShare(58ms, 100ms), "58%");
  EXPECT_EQ(FormatShare(1ns, 1s), "<0.1%");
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
