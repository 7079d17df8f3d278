#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "read/files/parse/csv.h"
#include "read/files/parse/decimal.h"
#include "read/files/parse/json.h"

namespace gpurec::imports {
namespace {

// Gives its text `step` bytes at a time.
class Trickle final : public Reader {
 public:
  Trickle(std::string_view text, size_t step) : rest_(text), step_(step) {}

  size_t Read(std::span<char> into) override {
    return TakeFrom(rest_, into.first(std::min(step_, into.size())));
  }

 private:
  std::string_view rest_;
  size_t step_;
};

std::optional<int64_t> Nanoseconds(std::string_view microseconds) {
  const std::optional<Decimal> number = ParseDecimal(microseconds, 3);
  return number ? std::optional(number->value) : std::nullopt;
}

// The members of the objects in an array as "key=value;", with "|" after each whole object.
std::string Walk(std::string_view text, size_t step, Remarks& remarks) {
  Trickle reader(text, step);
  Json json(reader, remarks, step);
  std::string seen;
  const auto take = [&] {
    std::string members;
    json.Members([&](std::string_view key) {
      members.append(key).append("=");
      json.Spell(members);
      members += ';';
    });
    seen += members + "|";
  };
  try {
    json.Records([](std::string_view key) { return key == "a"; }, take);
  } catch (const Json::Broken&) {
    json.ReportBreak();
  }
  return seen;
}

constexpr std::string_view kUntidy =
    R"([{"a" : "x\"\\\u00e9\ud83d\ude00\n", "b": [[1, 2], [], "s"], "c": {"d": [{}]}},)"
    R"( {"a": 1234567890123456789012, "b": , "c": null, "d": NaN,}, {"a": "C:\dir"},,])";
constexpr std::string_view kUntidyRead =
    "a=x\"\\\u00e9\U0001f600\n;b=[[1, 2], [], s];c=;|"
    "a=1234567890123456789012;b=;c=;d=NaN;|a=C:\\dir;|";

TEST(Decimal, KeepsEveryNanosecondThatADoubleWouldLose) {
  EXPECT_EQ(Nanoseconds("1669783687464200.123"), 1669783687464200123);
  EXPECT_EQ(Nanoseconds("1669783687464200"), 1669783687464200000);
  EXPECT_EQ(Nanoseconds("1.669783687464200123E+15"), 1669783687464200123);
  EXPECT_EQ(Nanoseconds("0.0005"), 1);
  EXPECT_EQ(Nanoseconds("2.0799999999"), 2080);
  EXPECT_EQ(Nanoseconds("4e-9"), 0);
  EXPECT_EQ(Nanoseconds(" -1.5 "), -1500);
}

TEST(Decimal, RefusesWhatIsNotOneNumberThatFits) {
  for (const char* text : {"", "-", ".", "1e", "1.2.3", "12 3", "NaN", "1234567:", "/2345678",
                           "1e400", "9223372036854776", "9223372036854775.808"}) {
    EXPECT_EQ(Nanoseconds(text), std::nullopt) << text;
  }
}

TEST(Decimal, AgreesWithTheStandardLibraryAtEveryLength) {
  for (int64_t value = 7; value < INT64_MAX / 11; value = (value * 3) + 1) {
    EXPECT_EQ(ParseWhole(std::to_string(value)), value);
  }
  EXPECT_EQ(ParseWhole("0x7f"), 127);
  EXPECT_EQ(ParseWhole("18446744073709551615"), -1);
}

TEST(Cell, ReadsNumbersAsSpreadsheetsSaveThem) {
  for (const char* text :
       {"1234567", "1,234,567", "1.234.567", "1 234 567", "1\u00a0234\u00a0567", "'1234567",
        "1234567.0", "1234567,000", "1,234,567.00", "1,234567E+06"}) {
    EXPECT_EQ(ParseCell(text).value_or(Decimal()).value, 1234567) << text;
  }
  EXPECT_EQ(ParseCell("8.81933E+15").value_or(Decimal()).last_digit, 10);
  for (const char* text : {"64.000", "64,000", "12.5", "1,23,456", "1234,567", "12 ns", "-4"}) {
    EXPECT_FALSE(ParseCell(text)) << text;
  }
}

TEST(Csv, FollowsQuotesAndCountsLinesWithAnyEnding) {
  Trickle reader("a;\"b;\"\"\r\nc\"\r\n;\r d ;=\"7\"\n", 1);
  Csv csv(reader, ';');
  ASSERT_TRUE(csv.Next());
  EXPECT_EQ(csv.cells(), (std::vector<std::string>{"a", "b;\"\r\nc"}));
  ASSERT_TRUE(csv.Next());
  EXPECT_EQ(csv.cells(), (std::vector<std::string>{"d", "7"}));
  EXPECT_EQ(csv.line(), 4);
  EXPECT_FALSE(csv.Next());
}

TEST(Json, ReadsTheSameWhereverItsBufferEnds) {
  for (size_t step = 1; step <= kUntidy.size(); ++step) {
    Remarks remarks;
    EXPECT_EQ(Walk(kUntidy, step, remarks), kUntidyRead) << step;
    EXPECT_FALSE(remarks.damaged());
  }
}

TEST(Json, NeverGivesPartOfAnObjectThatIsCut) {
  for (size_t size = 1; size < kUntidy.size(); ++size) {
    Remarks remarks;
    const std::string_view text = kUntidy.substr(0, size);
    const std::string seen = Walk(text, 7, remarks);
    EXPECT_TRUE(kUntidyRead.starts_with(seen)) << size;
    const bool inside = size > 1 && (seen.empty() || text.find_last_of("{:") > text.rfind('}'));
    EXPECT_EQ(remarks.damaged(), inside) << text;
  }
}

TEST(Json, GoesOnAfterAnObjectThatMakesNoSense) {
  Remarks remarks;
  EXPECT_EQ(Walk(R"([{"a": "say "hi"", "b": {"a": 1}}, {"a": 2, {"a": 3}])", 5, remarks), "a=3;|");
  ASSERT_EQ(remarks.all().size(), 1);
  EXPECT_EQ(remarks.all()[0].count, 2);
  EXPECT_TRUE(remarks.damaged());
}

}  // namespace
}  // namespace gpurec::imports
