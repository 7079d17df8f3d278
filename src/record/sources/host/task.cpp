#include "record/sources/host/task.h"

#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "record/recorder/origins/peeker.h"

namespace gpurec::host {
namespace {

using event::HostState;

// As in /proc: a system call's number, its six arguments, the stack pointer and the instruction.
using Registers = std::vector<uint64_t>;
constexpr size_t kInACall = 9;

std::string TaskPath(uint32_t thread, std::string_view entry) {
  return "/proc/self/task/" + std::to_string(thread) + "/" + std::string(entry);
}

std::string ReadEntry(uint32_t thread, std::string_view entry) {
  constexpr size_t kLongest = 512;
  return ReadSmallFile(TaskPath(thread, entry), kLongest).value_or("");
}

// By its link, since to ask a file itself may block for as long as the program is.
HostState WaitFor(uint32_t thread, uint64_t descriptor) {
  std::array<char, 16> link{};
  const std::string path = TaskPath(thread, "fd/" + std::to_string(static_cast<int>(descriptor)));
  if (readlink(path.c_str(), link.data(), link.size() - 1) < 0) return HostState::kBlocked;
  const std::string_view target = link.data();
  if (target.starts_with("socket:")) return HostState::kSocket;
  if (target.starts_with("pipe:")) return HostState::kProcess;
  const bool is_file = target.starts_with('/') && !target.starts_with("/dev/");
  return is_file ? HostState::kFile : HostState::kBlocked;
}

// Among several descriptors, nothing tells which is awaited.
HostState WaitInPoll(uint32_t thread, const Registers& registers) {
  if (registers[2] != 1) return registers[2] == 0 ? HostState::kSleeping : HostState::kBlocked;
  const auto awaited = recorder::Peeker().Read<pollfd>(std::bit_cast<const char*>(registers[1]), 0);
  return awaited.events != 0 ? WaitFor(thread, static_cast<uint64_t>(awaited.fd))
                             : HostState::kBlocked;
}

HostState WaitIn(uint32_t thread, const Registers& registers) {
  switch (registers[0]) {
    case SYS_futex: return HostState::kLock;
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return HostState::kSleeping;
    case SYS_wait4:
    case SYS_waitid: return HostState::kProcess;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg: return HostState::kSocket;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_sendfile: return WaitFor(thread, registers[1]);
#ifdef __x86_64__
    case SYS_mkdir:
    case SYS_rename:
    case SYS_stat:
    case SYS_unlink:
#endif
    case SYS_copy_file_range:
    case SYS_fallocate:
    case SYS_fdatasync:
    case SYS_flock:
    case SYS_fsync:
    case SYS_ftruncate:
    case SYS_getdents64:
    case SYS_msync:
    case SYS_newfstatat:
    case SYS_openat:
    case SYS_renameat2:
    case SYS_statx:
    case SYS_sync:
    case SYS_unlinkat: return HostState::kFile;
#ifdef __x86_64__
    case SYS_poll:
#endif
    case SYS_ppoll: return WaitInPoll(thread, registers);
#ifdef __x86_64__
    case SYS_select:
#endif
    case SYS_pselect6: return registers[1] == 0 ? HostState::kSleeping : HostState::kBlocked;
    default: return HostState::kBlocked;
  }
}

// All that some sandboxes tell.
HostState StateInStat(uint32_t thread) {
  const std::string stat = ReadEntry(thread, "stat");
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return HostState::kUnknown;
  return stat[name_end + 2] == 'R' ? HostState::kRunning : HostState::kBlocked;
}

}  // namespace

Task ReadTask(uint32_t thread) {
  const std::string line = ReadEntry(thread, "syscall");
  if (line.starts_with("running")) return {.state = HostState::kRunning};
  Registers registers;
  for (const std::string& word : Split(line, ' ')) {
    registers.push_back(std::strtoull(word.c_str(), nullptr, 0));
  }
  if (registers.size() < 3) return {.state = StateInStat(thread)};
  // Outside a call it waits for a page.
  const HostState state =
      registers.size() == kInACall ? WaitIn(thread, registers) : HostState::kBlocked;
  return {.state = state,
          .futex = state == HostState::kLock ? registers[1] : 0,
          .stack_pointer = registers[registers.size() - 2],
          .instruction = registers.back()};
}

std::optional<Duration> CpuTime(clockid_t clock) {
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

Duration TimeInLine(uint32_t thread) {
  const std::vector<std::string> fields = Split(ReadEntry(thread, "schedstat"), ' ');
  return Duration(fields.size() > 1 ? ParseNumber<int64_t>(fields[1]).value_or(0) : 0);
}

}  // namespace gpurec::host
