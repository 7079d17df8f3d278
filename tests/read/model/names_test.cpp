#include "read/model/names.h"

#include <gmock/gmock.h>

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

TEST(ShortName, LeavesOtherNamesAlone) {
  for (const char* name :
       {"Memcpy HtoD (Pageable -> Device)", "nvjet_tst_128x256", "(x)", "a: b"}) {
    EXPECT_EQ(ShortName(name, 80), name);
  }
}

}  // namespace
}  // namespace gpurec::model
