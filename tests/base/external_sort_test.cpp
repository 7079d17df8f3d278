#include "base/external_sort.h"

#include <gtest/gtest.h>

#include <random>

namespace gpurec {
namespace {

struct Numbered {
  int64_t key = 0;
  uint64_t serial = 0;

  int64_t order() const { return key; }
  bool operator==(const Numbered&) const = default;
};

TEST(ExternalSort, KeepsEqualItemsInOrderHoweverOftenItSpills) {
  for (const size_t held : {size_t{7}, size_t{1500}, ExternalSort<Numbered>::kDefaultHeld}) {
    std::minstd_rand random(held);
    std::vector<Numbered> expected;
    ExternalSort<Numbered> sort(held);
    for (uint64_t serial = 0; serial < 5000; ++serial) {
      expected.push_back({static_cast<int64_t>(random() % 81) - 40, serial});
      sort.Add(expected.back());
    }
    std::ranges::stable_sort(expected, {}, &Numbered::key);
    std::vector<Numbered> drained;
    sort.Drain([&](const Numbered& item) { drained.push_back(item); });
    EXPECT_EQ(drained, expected) << held;
  }
}

TEST(SpillFile, GivesBackWhatWentToItsFile) {
  SpillFile file(3 * kKiB);
  std::vector<SpillFile::Place> places;
  places.reserve(20);
  for (uint8_t fill = 0; fill < 20; ++fill) places.push_back(file.Append(Bytes(kKiB, fill)));
  for (uint8_t fill = 0; fill < 20; ++fill) EXPECT_EQ(file.Read(places[fill]), Bytes(kKiB, fill));
}

}  // namespace
}  // namespace gpurec
