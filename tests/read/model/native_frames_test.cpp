// The names are those that nvcc 13.0 gives.

#include "read/model/origins/native_frames.h"

#include <gmock/gmock.h>

#include "read/model/enum_names.h"
#include "read/model/names.h"
#include "read/model/origins/paths.h"

namespace gpurec::model {
namespace {

struct NativeFrame {
  std::string function;
  std::string file;
  uint32_t line = 0;
  std::string binary = "/home/ada/train";
};

// The frames go from the outermost inwards.
std::string OwnFrameOf(const std::vector<NativeFrame>& frames) {
  Names names;
  Paths paths;
  const Path* path = nullptr;
  for (const NativeFrame& frame : frames) {
    Site site{.function = names.Intern(frame.function),
              .file = frame.file.empty() ? nullptr : names.Intern(frame.file),
              .line = frame.line};
    site.kind = IsOwnNativeFrame(site, names.Intern(frame.binary)) ? event::SiteKind::kFrame
                                                                   : event::SiteKind::kLibraryFrame;
    path = paths.Intern(path, site);
  }
  return path->own != nullptr ? Describe(path->own->site) : "";
}

TEST(NativeFrames, ALaunchIsOnItsOwnLineAndNotOnTheKernels) {
  const std::string stubs = "/tmp/tmpxft_00000b2e_00000000-6_k.cudafe1.stub.c";
  EXPECT_EQ(OwnFrameOf({{"main", "k.cu", 13},
                        {"_ZN5modelL6hiddenEPi", "k.cu", 11},
                        {"_ZL33__device_stub__ZN5model6hiddenEPiPi", stubs, 25},
                        {"__cudaLaunchKernel"}}),
            "k.cu:13 in main");
  EXPECT_EQ(OwnFrameOf({{"main", "k.cu", 14},
                        {"_Z5scaleIiEvPT_S0_", "k.cu", 7},
                        {"_Z28__wrapper__device_stub_scaleIiEvRPT_RS0_", stubs, 24},
                        {"_ZL32__device_stub__Z5scaleIiEvPT_S0_Pii", stubs, 23}}),
            "k.cu:14 in main");
}

TEST(NativeFrames, WithNoLinesItIsInTheUsersFunction) {
  for (const char* between : {"_Z4tickPi", "_Z23__device_stub__Z4tickPiPi"}) {
    EXPECT_EQ(OwnFrameOf({{"_start"},
                          {"main"},
                          {"_ZN12_GLOBAL__N_14StepEv"},
                          {between},
                          {"_Z23__device_stub__Z4tickPiPi"},
                          {"cudaLaunchKernel"},
                          {"libcudart_static_06f8b4b55f9a70526754de6608f8802e5486f2f6"},
                          {.function = "launch", .binary = "/opt/driver/libcuda.so.1"}}),
              "(anonymous namespace)::Step()");
  }
}

TEST(NativeFrames, ALineFurtherOutIsBetterThanNone) {
  EXPECT_EQ(OwnFrameOf({{"main", "k.cu", 9}, {"step"}}), "k.cu:9 in main");
}

TEST(NativeFrames, AStrippedProgramHasNoFrameOfItsOwn) {
  EXPECT_EQ(OwnFrameOf({{"train+0x1200"}, {"train+0x9f00"}}), "");
}

}  // namespace
}  // namespace gpurec::model
