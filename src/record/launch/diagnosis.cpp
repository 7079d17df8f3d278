#include "record/launch/diagnosis.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/process.h"
#include "base/quantity.h"
#include "record/collector/leftovers.h"
#include "record/collector/orphans.h"
#include "record/launch/child.h"
#include "record/launch/installation.h"
#include "record/sources/hsa/setup.h"
#include "trace/format/decoder.h"
#include "trace/format/name_texts.h"

namespace gpurec::launch {
namespace {

using Status = Check::Status;

constexpr auto kProbeDeadline = std::chrono::seconds(60);
constexpr std::string_view kRebuild = "run make, which says what that needs";

struct Verdict {
  Status status;
  std::string detail;
};

template <class Function>
Function* Find(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

// What the recorder in this process has noted, if anything.
std::optional<std::string> FirstNote(const ring::RingDirectory& directory) {
  format::NameTexts texts;
  std::optional<std::string> note;
  collector::Leftovers(directory).Emit([&](const format::Chunk& chunk) {
    format::Decoder().Decode(chunk.payload, [&]<class Item>(const Item& item) {
      if constexpr (std::is_same_v<Item, event::Name>) texts.Add(item);
      if constexpr (std::is_same_v<Item, event::Note>) note = note.value_or(texts.Text(item.text));
    });
  });
  return note;
}

Verdict ProbeCuda(const ring::RingDirectory& directory) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  auto* init = Find<int(unsigned)>(driver, "cuInit");
  auto* count_devices = Find<int(int*)>(driver, "cuDeviceGetCount");
  if (init == nullptr || count_devices == nullptr) {
    return {Status::kAbsent, "no NVIDIA driver (libcuda.so.1); install one to use CUDA"};
  }
  int devices = 0;
  if (const int code = init(0); code != 0 || count_devices(&devices) != 0) {
    return {Status::kAbsent,
            fmt::format("the driver finds no GPU (CUDA error {}); check nvidia-smi and "
                        "CUDA_VISIBLE_DEVICES",
                        code)};
  }
  if (!BackendPath("cuda")) {
    return {Status::kProblem, fmt::format("built without the CUDA backend; {}", kRebuild)};
  }
  if (const auto tool = CompetingTool(kCudaVariable)) {
    return {Status::kProblem,
            fmt::format("{} names another tool, {}; unset it", kCudaVariable, *tool)};
  }
  if (const auto note = FirstNote(directory)) return {Status::kProblem, *note};
  const auto cupti = MappedLibrary(getpid(), "libcupti");
  if (!cupti) return {Status::kProblem, "the backend did not start; see the rings line"};
  return {Status::kOk, fmt::format("{}, through {} or the CUPTI that a program brings",
                                   Counted(static_cast<uint64_t>(devices), "GPU"), *cupti)};
}

Verdict ProbeOpenCl(const ring::RingDirectory& /*directory*/) {
  const std::optional<std::string> loader = DefaultOpenClLoader();
  if (!loader) return {Status::kAbsent, "no loader; install ocl-icd-libopencl1 to use OpenCL"};
  auto* list_platforms =
      Find<int(unsigned, void*, unsigned*)>(dlopen(loader->c_str(), RTLD_LAZY), "clGetPlatformIDs");
  unsigned platforms = 0;
  if (list_platforms == nullptr || list_platforms(0, nullptr, &platforms) != 0 || platforms == 0) {
    return {Status::kAbsent, "no platform; install a driver, or pocl-opencl-icd for the CPU"};
  }
  if (!BackendPath("opencl")) {
    return {Status::kProblem, fmt::format("built without the OpenCL backend; {}", kRebuild)};
  }
  if (!MappedLibrary(getpid(), "libgpurec_opencl")) {
    return {Status::kProblem,
            fmt::format("the loader {} has no support for layers; {}", *loader, LoaderRemedy())};
  }
  return {Status::kOk, fmt::format("{}, through {}", Counted(platforms, "platform"), *loader)};
}

Verdict ProbeRocm(const ring::RingDirectory& directory) {
  void* runtime = dlopen(kRocrLibrary, RTLD_LAZY);
  if (runtime == nullptr) runtime = dlopen(InstalledRocr().c_str(), RTLD_LAZY);
  auto* init = Find<int()>(runtime, "hsa_init");
  if (init == nullptr) {
    return {Status::kAbsent, fmt::format("no ROCm ({}); install it to use AMD GPUs", kRocrLibrary)};
  }
  if (const int code = init(); code != 0) {
    return {Status::kAbsent,
            fmt::format("ROCm finds no GPU (HSA status {:#x}); check rocminfo, and that you may "
                        "open /dev/kfd",
                        code)};
  }
  if (!BackendPath("hsa")) {
    return {Status::kProblem, fmt::format("built without the HSA backend; {}", kRebuild)};
  }
  if (const auto note = FirstNote(directory)) return {Status::kProblem, *note};
  if (!MappedLibrary(getpid(), "libgpurec_hsa")) return {Status::kProblem, kIgnoredByRocr};
  return {
      Status::kOk,
      fmt::format("through {}; scratch needs ROCm 6.1; this backend has not yet run on any AMD GPU",
                  MappedLibrary(getpid(), "libhsa-runtime64").value_or("ROCr"))};
}

// A driver may crash or hang, and we must still give our report.
Verdict InChild(const ring::RingDirectory& directory,
                Verdict (*probe)(const ring::RingDirectory&)) {
  const File answer(memfd_create("answer", MFD_CLOEXEC), "the answer");
  const pid_t child = StartAssistant("gpurec-probe", {answer.descriptor()}, [&] {
    EnterRecordingEnvironment(directory.path());
    const Verdict verdict = probe(directory);
    answer.WriteAt(0, Bytes(verdict.detail.begin(), verdict.detail.end()));
    return static_cast<int>(verdict.status);
  });
  const auto deadline = std::chrono::steady_clock::now() + kProbeDeadline;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  Bytes detail(answer.Size());
  answer.ReadAt(0, detail);
  if (!WIFEXITED(status) || detail.empty()) {
    return {Status::kProblem, "the driver crashed or hung as it started; check its installation"};
  }
  return {static_cast<Status>(WEXITSTATUS(status)), {detail.begin(), detail.end()}};
}

Verdict CheckRings(const std::string& parent) {
  if (const auto left = collector::RecoverOrphans(parent); !left.empty()) {
    return {Status::kProblem,
            "rings are left of traces that have moved or cannot be written; run gpurec summary on "
            "those, or discard them with: rm -r " +
                ShellWords(left)};
  }
  const uint64_t space = FreeSpace(ring::kSharedMemory);
  const bool roomy = space >= 3 * ring::kDefaultRingBytes;
  return {roomy ? Status::kOk : Status::kProblem,
          fmt::format("{} has {} free{}", ring::kSharedMemory, FormatBytes(space),
                      roomy ? "" : "; give it more room (docker run --shm-size=1g)")};
}

}  // namespace

std::vector<Check> Diagnose() {
  std::vector<Check> checks;
  const auto add = [&](const char* topic, Verdict verdict) {
    checks.push_back(
        {.topic = topic, .status = verdict.status, .detail = std::move(verdict.detail)});
  };
  const std::string parent = ring::DefaultParent();
  for (const auto& [topic, probe] :
       {std::pair("cuda", &ProbeCuda), {"opencl", &ProbeOpenCl}, {"rocm", &ProbeRocm}}) {
    // One for each, or it would find the notes of the one before.
    const auto directory = ring::RingDirectory::Create(parent, Clock(), ring::kMinRingBytes,
                                                       File::Open("/dev/null", O_RDONLY));
    add(topic, InChild(directory, probe));
    directory.Remove();
  }
  add("rings", CheckRings(parent));
  return checks;
}

}  // namespace gpurec::launch
