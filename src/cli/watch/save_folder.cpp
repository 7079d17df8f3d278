#include "cli/watch/save_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/error.h"
#include "record/collector/excerpt.h"
#include "record/collector/recovery.h"

namespace gpurec::cli {
namespace {

constexpr std::string_view kTraceEnding = ".gpurec";
constexpr std::string_view kDraftStart = ".gpurec-draft-";

// No file has this name.
constexpr const char* kComing = "/";

uint64_t SizeOf(const std::string& path) {
  std::error_code failed;
  const uint64_t size = std::filesystem::file_size(path, failed);
  return failed ? 0 : size;
}

bool IsStale(const std::string& path) {
  std::error_code failed;
  const auto written = std::filesystem::last_write_time(path, failed);
  return !failed && written < std::chrono::file_clock::now() - std::chrono::hours(1);
}

// More is better.
struct Worth {
  int64_t standing = INT64_MIN;  // 0 for the worst of a sort, and -1 for the next.
  event::TriggerKind kind{};
  uint64_t excess_ns = 0;
  Time time;

  auto operator<=>(const Worth&) const = default;
};

}  // namespace

std::string SaveFolder::SummaryOf(const std::string& save) {
  return save.substr(0, save.size() - kTraceEnding.size()) + ".txt";
}

std::string SaveFolder::DraftFor(uint64_t run) const {
  return JoinPath(folder_, fmt::format("{}{:x}", kDraftStart, run));
}

void SaveFolder::Scan() {
  std::map<std::string, Save> known = std::exchange(saves_, {});
  for (const std::string& name : ListDirectory(folder_)) {
    const std::string path = JoinPath(folder_, name);
    if (name.starts_with(kDraftStart) && IsStale(path)) unlink(path.c_str());
    if (!name.ends_with(kTraceEnding)) continue;
    Save& save = saves_[name];
    if (const auto found = known.find(name); found != known.end()) {
      save = std::move(found->second);
    } else {
      try {
        const File file = File::Open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
        save.run = collector::IdentifyRun(file).value_or(collector::RunIdentity()).id;
        save.triggers = collector::ReadTriggers(file);
      } catch (const Error&) {
        continue;  // It is no save, or another process has just removed it.
      }
    }
    save.bytes = SizeOf(path) + SizeOf(SummaryOf(path));
  }
}

std::vector<std::string> SaveFolder::Unwanted() const {
  using Entry = std::pair<Worth, const std::string*>;
  std::map<std::pair<uint64_t, uint64_t>, std::vector<Entry>> sorts;
  for (const auto& [name, save] : saves_) {
    for (const event::Trigger& each : save.triggers) {
      sorts[{save.run, each.likeness}].emplace_back(Worth{0, each.kind, each.excess_ns, each.end},
                                                    &name);
    }
  }
  std::map<std::string, Worth> worths;
  for (auto& [sort, entries] : sorts) {
    std::ranges::sort(entries, std::greater(), &Entry::first);
    for (int64_t standing = 0; auto& [worth, name] : entries) {
      worth.standing = standing--;
      if (worth.kind == event::TriggerKind::kCall)
        worth.standing = std::max(worth.standing, 1 - int64_t{kMostOfASort});
      worths[*name] = std::max(worths[*name], worth);
    }
  }
  std::vector<std::pair<std::string, Worth>> order(worths.begin(), worths.end());
  std::ranges::sort(order, std::greater(), &std::pair<std::string, Worth>::second);
  std::vector<std::string> unwanted;
  uint64_t room = space_;
  for (const auto& [name, worth] : order) {
    const uint64_t bytes = saves_.at(name).bytes;
    if (worth.standing > -int64_t{kMostOfASort} && bytes <= room) {
      room -= bytes;
    } else {
      unwanted.push_back(name);
    }
  }
  return unwanted;
}

bool SaveFolder::MakeRoom(const Save& coming) {
  Scan();
  saves_[kComing] = coming;
  const std::vector<std::string> unwanted = Unwanted();
  saves_.erase(kComing);
  if (std::ranges::count(unwanted, kComing) > 0) return false;
  Remove(unwanted);
  return true;
}

void SaveFolder::Tidy() {
  Scan();
  Remove(Unwanted());
}

void SaveFolder::Remove(std::span<const std::string> names) {
  for (const std::string& name : names) {
    unlink(JoinPath(folder_, SummaryOf(name)).c_str());
    unlink(JoinPath(folder_, name).c_str());
    saves_.erase(name);
  }
}

}  // namespace gpurec::cli
