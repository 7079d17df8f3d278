#include "read/files/runs.h"

#include <gmock/gmock.h>

namespace gpurec::files {
namespace {

TEST(Runs, TheLongestCopyTakesThePlaceOfTheFirst) {
  const std::vector<Copy> copies{{{7}, 10}, {{8}, 50}, {{}, 1}, {{7}, 30}, {{8}, 50}, {{}, 1}};
  EXPECT_THAT(ChooseCopies(copies), ::testing::ElementsAre(3, 1, 2, 5));
}

TEST(Runs, AreOneForTheTablesOfOneRocprofRunAndNoOthers) {
  const std::string key = RunKey("out/70_kernel_trace.csv");
  EXPECT_EQ(RunKey("out/70_agent_info.csv"), key);
  EXPECT_NE(RunKey("out/71_kernel_trace.csv"), key);
  EXPECT_NE(RunKey("out/kernel_trace.json"), RunKey("out/hip_api_trace.json"));
}

}  // namespace
}  // namespace gpurec::files
