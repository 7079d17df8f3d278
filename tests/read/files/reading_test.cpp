#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "read/files/read.h"
#include "support/harness.h"

namespace gpurec::files {
namespace {

constexpr int kKernels = 40'000;

// Counts kernels, and those that come after it was told that none would.
struct Watcher final : model::Consumer {
  void OnRows(model::Batch batch) override {
    const auto* ops = std::get_if<model::Rows<model::GpuOp>>(&batch);
    if (ops == nullptr) return;
    kernels += std::ssize(*ops);
    late += std::ranges::count_if(*ops, [&](const model::GpuOp& op) { return op.start < settled; });
  }

  void OnSettled(Time time) override { settled = time; }

  Time settled = Time::min();
  ptrdiff_t kernels = 0;
  ptrdiff_t late = 0;
};

// The latest first, and each kernel before its own launch.
File WriteTrace(const std::string& path, int base_ns) {
  std::string text =
      R"({"baseTimeNanoseconds": )" + std::to_string(base_ns) + R"(, "traceEvents": [)";
  for (int id = kKernels; id > 0; --id) {
    for (const auto& [category, delay] : {std::pair("kernel", 0), std::pair("cuda_runtime", 25)}) {
      text += R"({"ph": "X", "name": "a", "dur": 3, "cat": ")" + std::string(category) +
              R"(", "ts": )" + std::to_string((id * 10) + delay + (base_ns % 7)) +
              R"(, "args": {"correlation": )" + std::to_string(id) + "}},";
    }
  }
  text += "]}";
  File file = File::Open(path, O_RDWR | O_CREAT, 0600);
  file.WriteAt(0, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
  return file;
}

TEST(Reading, SettlesTimeAndShowsProgressAcrossImportedFiles) {
  const testing::TemporaryFolder folder;
  const uint64_t size = WriteTrace(folder.path() + "/a", 90'000'000).Size() +
                        WriteTrace(folder.path() + "/b", 1).Size();
  std::vector<uint64_t> steps;
  Watcher watcher;
  ReadTraces({&folder.path(), 1}, watcher, {.progress = [&](uint64_t done, uint64_t all) {
               EXPECT_EQ(all, size);
               steps.push_back(done);
             }});
  EXPECT_EQ(watcher.kernels, 2 * kKernels);
  EXPECT_EQ(watcher.late, 0);
  EXPECT_GT(watcher.settled, TimeFromNs(300'000'000));
  EXPECT_TRUE(std::ranges::is_sorted(steps));
  EXPECT_LT(steps.front(), size / 10);
  EXPECT_EQ(steps.back(), size);
}

TEST(Reading, ParsesOnceWithACache) {
  const testing::TemporaryFolder folder;
  const File file = WriteTrace(folder.path() + "/a", 0);
  ImportCache cache;
  Watcher watcher;
  ReadTraces({&file.path(), 1}, watcher, {.cache = &cache});
  file.Truncate(1);
  ReadTraces({&file.path(), 1}, watcher, {.cache = &cache});
  EXPECT_EQ(watcher.kernels, 2 * kKernels);
}

}  // namespace
}  // namespace gpurec::files
