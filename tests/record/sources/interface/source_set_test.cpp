#include "record/sources/interface/source_set.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace gpurec::sources {
namespace {

struct Refusing final : Source {
  explicit Refusing(const char* why) : refusal(why) {}

  const char* Start() override {
    ++starts;
    return refusal;
  }

  const char* refusal;
  int starts = 0;
};

TEST(SourceSet, StartsEverySourceAndTellsOfEachRefusal) {
  Refusing first("no driver");
  Refusing willing(nullptr);
  Refusing last("no permission");
  SourceSet set;
  for (Source* source : {&first, &willing, &last, &first}) set.Add(*source);

  std::vector<std::string> refusals;
  set.StartEach([&](const char* refusal) { refusals.emplace_back(refusal); });
  EXPECT_THAT(refusals, ::testing::ElementsAre("no driver", "no permission"));

  EXPECT_STREQ(set.Start(), "no driver");
  EXPECT_THAT((std::vector{first.starts, willing.starts, last.starts}), ::testing::Each(2));
}

}  // namespace
}  // namespace gpurec::sources
