#include "record/sources/common/cupti_search.h"

#include <gmock/gmock.h>

namespace gpurec::sources {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;

TEST(CuptiSearch, TakesOnlyTheCopyThatTheProgramHasLoaded) {
  EXPECT_THAT(CuptiCandidates({"/lib/libc.so.6", "/torch/lib/libcupti-ab12.so.12"}, {}, 13),
              ElementsAre("/torch/lib/libcupti-ab12.so.12"));
}

TEST(CuptiSearch, PrefersTheReleaseOfTheProgramsRuntime) {
  const auto paths = CuptiCandidates({"/nvidia/cuda_runtime/lib/libcudart.so.12"}, {}, 13);
  EXPECT_EQ(paths.at(1), "/nvidia/cuda_runtime/lib/../../cuda_cupti/lib/libcupti.so.12");
  EXPECT_THAT(paths.back(), EndsWith("libcupti.so.13"));
}

TEST(CuptiSearch, OffersNothingNewerThanTheDriver) {
  const auto paths = CuptiCandidates({}, {}, 12);
  EXPECT_THAT(paths, Each(EndsWith("libcupti.so.12")));
  EXPECT_THAT(paths, Contains("/usr/local/cuda/lib64/../extras/CUPTI/lib64/libcupti.so.12"));
}

}  // namespace
}  // namespace gpurec::sources
