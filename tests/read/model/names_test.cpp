#include "read/model/names.h"

#include <gmock/gmock.h>

#include <set>

#include "base/text.h"

namespace gpurec::model {
namespace {

TEST(Demangle, LeavesWhatIsNotMangled) {
  for (const char* name : {"i", "tick", "_Znot mangled", ""}) EXPECT_EQ(Demangle(name), name);
}

TEST(Demangle, ReadsNamesOfOverAKilobyte) {
  const std::string function(2000, 'k');
  EXPECT_EQ(Demangle("_Z2000" + function + "Pf"), function + "(float*)");
}

TEST(Demangle, GivesUpOnANameThatWouldFillMemory) {
  std::string name = "_Z1f1aIiE";  // Each further argument holds the one before it twice.
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    name += std::string("S_IS") + previous + "_S" + previous + "_E";
  }
  EXPECT_EQ(Demangle(name.substr(0, 19)), "f(a<int>, a<a<int>, a<int> >)");
  EXPECT_EQ(Demangle(name), name);
}

TEST(Demangle, SurvivesTheDeepestNesting) {
  const std::string name = "_Z1f" + std::string(16'000, 'P') + "i";
  EXPECT_EQ(Demangle(name), name);
}

TEST(ShortName, KeepsWhatTellsPyTorchsKernelsApart) {
  EXPECT_EQ(ShortName("void at::native::vectorized_elementwise_kernel<4, "
                      "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, float)",
                      80),
            "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3ul>>");
  EXPECT_EQ(ShortName("void at::native::(anonymous namespace)::run<at::native::impl<at::native::"
                      "gelu(at::Tensor&)::{lambda()#3}::operator()() const::{lambda(float)#1}>(int "
                      "const&)::{lambda(int)#1}>(int)",
                      80),
            "run<impl<gelu>>");
}

TEST(ShortName, DropsInnerTemplatesBeforeItCuts) {
  const std::string name = "void outer<middle<inner<int> > >(int)";
  EXPECT_EQ(ShortName(name, 22), "outer<middle<inner>>");
  EXPECT_EQ(ShortName(name, 15), "outer<middle>");
  EXPECT_EQ(ShortName(name, 10), "outer<m...");
}

TEST(ShortName, KeepsTheOperatorThatPyTorchWraps) {
  const std::string name =
      "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<"
      "at::native::BinaryFunctor<float, float, float, at::native::MulFunctor<float> > >(int)::"
      "{lambda(int)#1}, std::array<char*, 3ul> >(int)";
  EXPECT_EQ(ShortName(name, 50), "elementwise_kernel<128, 2, MulFunctor<float>>");
  EXPECT_EQ(ShortName(name, 40), "elementwise_kernel<MulFunctor<float>>");
  EXPECT_EQ(ShortName(name, 30), "elementwise_kernel<MulFunctor>");
}

std::string CudnnKernel(const std::string& tile, const std::string& groups) {
  return "sm90_xmma_dgrad_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc_tilesize" + tile +
         "_warpgroupsize" + groups + "_g1_execute_segment_k_off_kernel__5x_cudnn";
}

TEST(ShortName, KeepsTheOperationTileAndOptionsOfALongName) {
  EXPECT_EQ(ShortName(CudnnKernel("128x64x32", "1x1x1"), 72),
            "sm90_xmma_dgrad_implicit_gemm_...tilesize128x64x32_...segment_k_off_...");
}

TEST(ShortNames, ShowWhatSetsLookalikesApart) {
  const auto copy_of = [](const std::string& number, const std::string& type) {
    return "void run<copy(int)::{lambda()#" + number + "}::{lambda(" + type + ")#1}>(int)";
  };
  const std::string floats = copy_of("7", "float");
  const std::string halves = copy_of("9", "c10::Half");
  const std::vector<std::string_view> names{floats, "gemm", halves, floats};
  EXPECT_THAT(
      ShortNames(names, 40),
      ::testing::ElementsAre("run<copy> [float]", "gemm", "run<copy> [Half]", "run<copy> [float]"));
}

TEST(ShortNames, DifferAndFitAtEveryWidth) {
  std::vector<std::string> texts{"a::f(int)",
                                 "b::f(int)",
                                 "f",
                                 "f #2",
                                 "f(int*)",
                                 "é_" + std::string(300, 'x'),
                                 "é_" + std::string(301, 'x'),
                                 "f<<,>(int)",
                                 "f<a, >>(int)",
                                 ""};
  for (const char* tile : {"64x64x64", "128x64x64", "128x128x32"}) {
    for (const char* groups : {"1x1x1", "2x1x1"}) texts.push_back(CudnnKernel(tile, groups));
  }
  const std::vector<std::string_view> names(texts.begin(), texts.end());
  for (size_t width = 8; width < 160; ++width) {
    const std::vector<std::string> shown = ShortNames(names, width);
    EXPECT_EQ(std::set(shown.begin(), shown.end()).size(), names.size()) << width;
    for (const std::string& text : shown) EXPECT_LE(CountCharacters(text), width) << text;
  }
}

TEST(ShortName, LeavesOtherNamesAlone) {
  for (const char* name :
       {"Memcpy HtoD (Pageable -> Device)", "nvjet_tst_128x256", "(x)", "a: b"}) {
    EXPECT_EQ(ShortName(name, 80), name);
  }
}

}  // namespace
}  // namespace gpurec::model
