#include "read/model/origins/native_frames.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <string>

#include "base/file.h"
#include "read/model/origins/paths.h"

namespace gpurec::model {
namespace {

constexpr std::string_view kStub = "__device_stub_";

bool StartsWithAny(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// "void a::f<int>(int*)" gives "a::f".
std::string_view QualifiedName(std::string_view function) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  size_t start = 0;
  size_t end = 0;
  while ((end = function.find_first_of(" (<", start)) != std::string_view::npos) {
    const bool unnamed = function.substr(end).starts_with(kUnnamed);
    if (!unnamed && function[end] != ' ') break;
    start = end + (unnamed ? kUnnamed.size() : 1);
  }
  return function.substr(start, end - start);
}

// Such as cudaMalloc. Runtimes are often linked into the program itself.
bool IsVendorsCall(std::string_view name) {
  return std::ranges::any_of(
      std::array<std::string_view, 11>{"cu", "cuda", "cublas", "cudnn", "cufft", "curand",
                                       "cusolver", "cusparse", "nccl", "hip", "cl"},
      [&](std::string_view start) {
        return name.size() > start.size() && name.starts_with(start) &&
               std::isupper(static_cast<unsigned char>(name[start.size()])) != 0;
      });
}

// Drivers and interpreters are installed in all sorts of places.
bool IsInstalled(const std::string& binary) {
  return IsLibraryFile(binary) || StartsWithAny(binary, {"/usr/bin/", "/usr/local/nvidia/"}) ||
         StartsWithAny(
             BaseName(binary),
             {"python",      "libpython",   "libffi.",   "libstdc++.", "libgomp.", "libomp.",
              "libcuda.",    "libcudart.",  "libcublas", "libcudnn",   "libcufft", "libcurand",
              "libcusolver", "libcusparse", "libnccl",   "libnv",      "libtorch", "libc10",
              "libOpenCL.",  "libpocl",     "libhsa-",   "libamdhip"});
}

}  // namespace

bool IsOwnNativeFrame(const Site& frame, const Name* binary) {
  if (frame.function == nullptr) return false;
  const std::string_view name = QualifiedName(frame.function->text);
  if (name.find(kStub) != std::string_view::npos ||
      StartsWithAny(name, {"__cuda", "std::", "thrust::", "cub::"})) {
    return false;
  }
  if (frame.file != nullptr) {
    return !IsLibraryFile(frame.file->text) && BaseName(frame.file->text) != "cuda_runtime.h";
  }
  const bool has_symbol = name.find("+0x") == std::string_view::npos;
  return has_symbol && binary != nullptr && !IsInstalled(binary->text) && !IsVendorsCall(name) &&
         !StartsWithAny(name, {"_", "cudart::", "libcudart_static_"});
}

bool IsStubOf(const Site& frame, const Site& caller) {
  if (frame.function == nullptr || caller.function == nullptr) return false;
  const std::string_view stub = QualifiedName(frame.function->text);
  const size_t at = stub.find(kStub);
  if (at == std::string_view::npos) return false;
  std::string_view kernel = QualifiedName(caller.function->text);
  kernel.remove_prefix(kernel.rfind(':') + 1);
  // A stub's name ends in the kernel's mangled one, or for a template in its plain one.
  const std::string_view rest = stub.substr(at + kStub.size());
  return rest == kernel ||
         (rest.starts_with("_Z") &&
          rest.find(std::to_string(kernel.size()).append(kernel)) != std::string_view::npos);
}

}  // namespace gpurec::model
