#include "read/files/runs.h"

#include <gmock/gmock.h>

#include <fstream>

#include "support/harness.h"

namespace gpurec::files {
namespace {

TEST(Runs, TheLongestCopyTakesThePlaceOfTheFirst) {
  const std::vector<Copy> copies{{{7}, 10}, {{8}, 50}, {{}, 1}, {{7}, 30}, {{8}, 50}, {{}, 1}};
  EXPECT_THAT(ChooseCopies(copies), ::testing::ElementsAre(3, 1, 2, 5));
}

TEST(Runs, AreOneForTheTablesOfOneRocprofRunAndNoOthers) {
  const testing::TemporaryFolder folder;
  const auto key = [&](const char* name) { return RunKey(JoinPath(folder.path(), name)); };
  std::ofstream(JoinPath(folder.path(), "70_agent_info.csv")) << "Node_Id\n";
  EXPECT_EQ(key("70_kernel_trace.csv"), key("70_agent_info.csv"));
  EXPECT_NE(key("70_kernel_trace.csv"), key("71_kernel_trace.csv"));
  EXPECT_NE(key("71_kernel_trace.csv"), key("71_hip_api_trace.csv"));
}

}  // namespace
}  // namespace gpurec::files
