// A HIP program, whose units are built from tests/e2e/programs/counters/amd_unit.hip. Each argument
// is one step, and KERNEL=THREADS launches.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>

extern "C" int hipSetDevice(int device);
extern "C" int hipMalloc(void** address, size_t bytes);

namespace {

void* library = nullptr;

bool Step(const std::string& name, const char* text) {
  const auto number = [&] { return static_cast<int>(std::strtol(text, nullptr, 10)); };
  if (name == "device") return hipSetDevice(number()) == 0;
  if (void* address = nullptr; name == "malloc") return hipMalloc(&address, 64) == 0;
  if (name == "open") {
    library = dlopen(text, RTLD_NOW);
    return library != nullptr;
  }
  if (name == "close") return dlclose(library) == 0;
  if (name == "fork") {
    if (fork() == 0) std::exit(0);
    int status = 0;
    return wait(&status) > 0 && status == 0;
  }
  const std::string launcher = "launch_" + name;
  void* launch = library != nullptr ? dlsym(library, launcher.c_str()) : nullptr;
  if (launch == nullptr) launch = dlsym(RTLD_DEFAULT, launcher.c_str());
  return launch != nullptr && reinterpret_cast<int (*)(int)>(launch)(number()) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  for (const std::string word : std::span(argv + 1, argv + argc)) {
    const size_t equals = word.find('=');
    if (!Step(word.substr(0, equals), word.c_str() + equals + 1)) {
      std::fprintf(stderr, "hsa_hip: %s failed\n", word.c_str());
      return 99;
    }
  }
}
