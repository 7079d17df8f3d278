#include "ring/directory.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "base/error.h"
#include "base/number.h"
#include "base/process.h"
#include "base/text.h"

namespace gpurec::ring {
namespace {

constexpr uint64_t kManifestMagic = 0x4e555252'43455247;  // "GRECRRUN"
constexpr std::string_view kPrefix = "gpurec-";
constexpr const char* kManifestName = "/manifest";
constexpr int kCreateFlags = O_RDWR | O_CREAT | O_EXCL;
constexpr mode_t kPrivate = 0600;

// Programs need shared memory too: NCCL and PyTorch's data loaders fail without it.
constexpr uint64_t kShareOfFreeSpace = 4;

static_assert(sizeof(Manifest) == 5560);

bool IsOurs(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && BaseName(path).starts_with(kPrefix);
}

// Growing a file past this limit would raise SIGXFSZ.
uint64_t FileSizeLimit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

std::string DefaultParent() {
  if (FreeSpace(kSharedMemory) >= 2 * kShareOfFreeSpace * kMinRingBytes) return kSharedMemory;
  const std::string temporary = EnvironmentValue("TMPDIR");
  return temporary.starts_with('/') ? temporary : "/tmp";
}

void NameProgram(Manifest& manifest) {
  manifest.program_birth = BirthOf(getpid()).value_or(0);
  manifest.program_pid = getpid();
}

RingDirectory RingDirectory::Create(const std::string& parent, const Clock& clock,
                                    size_t ring_bytes, const File& trace) {
  std::string path = parent + "/" + std::string(kPrefix) + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw SystemError("create a directory in " + parent, errno);
  try {
    const File file = File::Open(path + kManifestName, kCreateFlags, kPrivate);
    file.Reserve(sizeof(Manifest));
    RingDirectory directory(path, file);
    Manifest& manifest = directory.manifest();
    std::random_device random;
    manifest.version = kRingVersion;
    manifest.ring_bytes = static_cast<uint32_t>(ring_bytes);
    manifest.run_id = std::uniform_int_distribution<uint64_t>(1)(random);
    manifest.clock = clock;
    manifest.trace = trace.Identity();
    if (realpath(trace.path().c_str(), manifest.trace_path.data()) == nullptr) {
      manifest.trace_path = {};
    }
    manifest.magic = kManifestMagic;
    return directory;
  } catch (const Error&) {
    unlink((path + kManifestName).c_str());
    rmdir(path.c_str());
    throw;
  }
}

RingDirectory RingDirectory::Open(const std::string& path) {
  if (!IsOurs(path)) throw Error(path + " is gone or belongs to another user");
  const File file = File::Open(path + kManifestName, O_RDWR | O_NOFOLLOW);
  if (file.Size() == sizeof(Manifest)) {
    RingDirectory directory(path, file);
    const Manifest& manifest = directory.manifest();
    if (manifest.magic == kManifestMagic && manifest.version == kRingVersion) return directory;
  }
  throw Error(path + " was made by another version of gpurec");
}

std::vector<std::string> RingDirectory::FindAll(const std::string& parent) {
  std::vector<std::string> paths = ListDirectory(parent);
  for (std::string& path : paths) path = JoinPath(parent, path);
  std::erase_if(paths, [](const std::string& path) {
    return !IsOurs(path) || access((path + kManifestName).c_str(), F_OK) != 0;
  });
  return paths;
}

std::string RingDirectory::TracePath() const {
  const auto& path = manifest().trace_path;
  return {path.data(), strnlen(path.data(), path.size())};
}

std::optional<File> RingDirectory::TryLock() const {
  File file = File::Open(path_ + kManifestName, O_RDONLY);
  // A collector that has just finished leaves the lock free and the directory gone.
  if (!file.TryLock() || file.Status().st_nlink == 0) return std::nullopt;
  return file;
}

size_t RingDirectory::ChooseRingBytes() const {
  const uint64_t bytes = std::min({uint64_t{manifest().ring_bytes}, uint64_t{kMaxRingBytes},
                                   FreeSpace(path_) / kShareOfFreeSpace, FileSizeLimit()});
  if (bytes < kMinRingBytes) {
    throw SystemError("make a ring in " + path_, FileSizeLimit() < kMinRingBytes ? EFBIG : ENOSPC);
  }
  return bytes / kBlockBytes * kBlockBytes;
}

MappedRing RingDirectory::CreateRing() const {
  const size_t bytes = ChooseRingBytes();
  const std::string path = RingPath(manifest().processes.fetch_add(1) + 1);
  const File file = File::Open(path + ".new", kCreateFlags, kPrivate);
  try {
    if (!file.TryLock()) throw SystemError("lock " + path, errno);
    file.Reserve(bytes);
    Mapping mapping = Mapping::Shared(file);
    mapping.WithholdFromChildren();
    mapping.Prefault();
    const Ring ring = Ring::Format(mapping.bytes());
    if (std::rename(file.path().c_str(), path.c_str()) != 0) {
      throw SystemError("create " + path, errno);
    }
    return {.mapping = std::move(mapping), .ring = ring};
  } catch (const Error&) {
    unlink(file.path().c_str());
    throw;
  }
}

void RingDirectory::ReportFailure(int code) const {
  const uint32_t process = manifest().processes.fetch_add(1) + 1;
  File::Open(path_ + "/" + std::to_string(process) + ".failed." + std::to_string(code),
             kCreateFlags, kPrivate);
}

RingDirectory::Listing RingDirectory::List() const {
  Listing listing;
  for (const std::string& name : ListDirectory(path_)) {
    const std::vector<std::string> parts = Split(name, '.');
    const uint32_t process = parts.empty() ? 0 : ParseNumber<uint32_t>(parts[0]).value_or(0);
    if (process == 0) continue;
    if (parts.size() == 2 && parts[1] == "ring") listing.rings.push_back(process);
    if (parts.size() == 3 && parts[1] == "failed") {
      listing.failures.push_back(ParseNumber<int>(parts[2]).value_or(0));
    }
  }
  std::ranges::sort(listing.rings);
  return listing;
}

File RingDirectory::OpenRing(uint32_t process) const {
  return File::Open(RingPath(process), O_RDWR | O_NOFOLLOW);
}

MappedRing RingDirectory::MapRing(const File& file) {
  Mapping mapping = Mapping::Shared(file);
  const std::optional<Ring> ring = Ring::Attach(mapping.bytes());
  if (!ring) throw Error(file.path() + " is not a ring of this version of gpurec");
  return {.mapping = std::move(mapping), .ring = *ring};
}

void RingDirectory::RemoveRing(uint32_t process) const { unlink(RingPath(process).c_str()); }

void RingDirectory::Remove() const {
  for (const std::string& name : ListDirectory(path_)) unlink(JoinPath(path_, name).c_str());
  rmdir(path_.c_str());
}

std::string RingDirectory::RingPath(uint32_t process) const {
  return path_ + "/" + std::to_string(process) + ".ring";
}

}  // namespace gpurec::ring
