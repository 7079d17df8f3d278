#include "read/files/inputs.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/quantity.h"
#include "read/files/importer.h"
#include "read/files/parse/refusal.h"
#include "read/files/runs.h"
#include "record/collector/excerpt.h"
#include "record/collector/recovery.h"
#include "trace/format/chunk_reader.h"

namespace gpurec::files {
namespace {

// Of the work on another profiler's file. The rest is to make rows.
constexpr double kImportShare = 0.85;

// rocprofv3 writes to a folder named for the host, inside one for each pass of counters, and JAX
// to plugins/profile/DATE.
constexpr size_t kMostLevelsDown = 3;

// Folders in which no trace was found, each with what to tell if none is beneath it either.
struct Barren : std::exception {
  std::map<std::string, std::string> refusals;
};

struct Foreign {
  std::string path;
  uint64_t size = 0;
  const std::string* folder = nullptr;  // Null if the file itself was named.
};

struct Found {
  std::vector<File> traces;
  std::vector<Foreign> foreign;
  std::set<const std::string*> barren_folders;
  std::vector<std::string> notes;
};

File OpenPath(const std::string& path) {
  try {
    return File::Open(path, O_RDONLY | O_NONBLOCK);  // Or a named pipe would hold us here.
  } catch (const SystemError& error) {
    throw Error(std::string(error.what()) +
                "; name a .gpurec file, another profiler's, or a folder of them");
  }
}

bool IsRegularFile(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

// A trace is empty when its run has only just begun.
bool IsOurs(const File& file, bool named) {
  if (file.Size() > 0) return format::LooksLikeTrace(file);
  return file.path().ends_with(".gpurec") ||
         (named && BaseName(file.path()).find('.') == std::string::npos);
}

// Beneath the folder that was named, any tree may lie. So links, hidden folders and files that are
// not named like traces are passed over there.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
std::vector<std::string> PathsIn(const std::string& folder, size_t depth, bool is_beneath = false) {
  std::vector<std::string> names = ListDirectory(folder);
  std::ranges::sort(names);
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder, name);
    if (depth == 0) {
      if (!is_beneath || imports::IsNamedLikeATrace(name)) paths.push_back(path);
    } else if (struct stat status{}; !name.starts_with('.') && lstat(path.c_str(), &status) == 0 &&
                                     S_ISDIR(status.st_mode)) {
      std::ranges::move(PathsIn(path, depth - 1, true), std::back_inserter(paths));
    }
  }
  return paths;
}

void AddFolder(const std::string& folder, size_t depth, Found& found) {
  found.barren_folders.insert(&folder);
  const std::vector<std::string> paths = PathsIn(folder, depth);
  const auto parent = [](std::string_view path) { return path.substr(0, path.rfind('/')); };
  if (!paths.empty() && parent(paths.front()) != parent(paths.back())) {
    found.notes.push_back(folder +
                          " has no traces of its own, so those of several folders in it "
                          "are read as one job; if they are of different runs, name one folder");
  }
  for (const std::string& path : paths) {
    const bool named_as_trace = path.ends_with(".gpurec");
    if (!IsRegularFile(path) || (!named_as_trace && access(path.c_str(), R_OK) != 0)) continue;
    File file = OpenPath(path);
    if (IsOurs(file, false)) {
      found.traces.push_back(std::move(file));
      found.barren_folders.erase(&folder);
    } else {
      found.foreign.push_back({path, file.Size(), named_as_trace ? nullptr : &folder});
      if (named_as_trace) found.barren_folders.erase(&folder);
    }
  }
}

Found FindAll(std::span<const std::string> paths, Depths& depths) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {  // A job may have thousands.
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  Found found;
  for (const std::string& path : paths) {
    File file = OpenPath(path);
    const mode_t mode = file.Status().st_mode;
    if (S_ISDIR(mode)) {
      AddFolder(path, depths[path], found);
    } else if (!S_ISREG(mode)) {
      throw Error(path + " is not a regular file; save the trace to one first");
    } else if (IsOurs(file, true)) {
      found.traces.push_back(std::move(file));
    } else {
      found.foreign.push_back({path, file.Size()});
    }
  }
  // So that the parts of one run meet.
  std::ranges::sort(found.foreign, {}, [](const Foreign& file) {
    return std::pair<std::string_view, bool>(file.path, file.folder != nullptr);
  });
  for (size_t at = 1; at < found.foreign.size(); ++at) {
    const Foreign& file = found.foreign[at];
    if (file.path == found.foreign[at - 1].path) found.barren_folders.erase(file.folder);
  }
  const auto repeats = std::ranges::unique(found.foreign, {}, &Foreign::path);
  found.foreign.erase(repeats.begin(), repeats.end());
  return found;
}

// Notes in `by_run` where each run is among those that are kept.
std::vector<File> DropRepeats(std::vector<File> files, std::map<uint64_t, size_t>& by_run,
                              std::vector<std::string>& notes) {
  std::vector<Copy> copies;
  for (const File& file : files) {
    Copy& copy = copies.emplace_back(Copy{.bytes = file.Size()});
    if (const auto run = collector::IdentifyRun(file)) copy.runs = {run->id};
  }
  std::vector<File> kept;
  for (const size_t index : ChooseCopies(copies)) {
    for (const uint64_t run : copies[index].runs) by_run[run] = kept.size();
    kept.push_back(std::move(files[index]));
  }
  // A save is no copy of another: it has a time of its own.
  const auto is_lost = [&](const File& file) {
    return file.descriptor() >= 0 &&
           std::ranges::count(kept, file.Identity(), &File::Identity) == 0 &&
           !collector::ReadTriggers(file).empty();
  };
  if (const auto lost = std::ranges::count_if(files, is_lost); lost > 0) {
    notes.push_back(Counted(static_cast<uint64_t>(lost), "save is", "saves are") +
                    " left out, since only the largest file of a run is read; name one, such as " +
                    std::ranges::find_if(files, is_lost)->path());
  }
  return kept;
}

[[noreturn]] void Refuse(const File& file, const std::string& why) {
  if (imports::IsNamedLikeATrace(file.path())) throw Error(file.path() + why);
  throw Unrelated(file.path() + why);
}

void ImportNamed(imports::Importer& importer, const File& file) {
  if (file.Size() == 0) Refuse(file, " is empty; if it is a copy, copy it again");
  try {
    importer.Add(file);
  } catch (const imports::NotATrace& refusal) {
    if (*refusal.what() != '\0') throw Error(file.path() + " " + refusal.what());
    Refuse(file,
           " is not a gpurec trace; record one with: gpurec run -- COMMAND, or name a file from "
           "PyTorch, Chrome, Nsight Systems, rocprofv3 or rocmProfileData");
  }
}

Imports ImportAll(Found& found, bool has_own, const std::function<void(double bytes)>& progress) {
  double done = 0;
  double size = 0;
  imports::Importer importer([&](double share) { progress(done + (share * size)); });
  for (const Foreign& foreign : found.foreign) {
    size = static_cast<double>(foreign.size);
    const File file = OpenPath(foreign.path);
    if (foreign.folder == nullptr) {
      ImportNamed(importer, file);
    } else if (importer.Try(file)) {
      found.barren_folders.erase(foreign.folder);
    }
    done += size;
  }
  auto [traces, notes] = importer.Finish();
  Barren barren;
  for (const std::string* folder : found.barren_folders) {
    const auto why =
        std::ranges::find_if(notes, [&](const auto& note) { return note.starts_with(*folder); });
    barren.refusals[*folder] =
        *folder + " holds no traces; " +
        (why != notes.end() ? *why : "name the folder that the profiler wrote to");
  }
  if (!barren.refusals.empty()) throw std::move(barren);
  if (traces.empty() && !found.foreign.empty() && !has_own) {
    throw Error(found.foreign.front().path + " has no events; name the files beside it too");
  }
  return {.traces = std::move(traces), .notes = std::move(notes)};
}

// A file may lie beside its packed copy, or the trace that it was converted to.
void DropRepeats(Imports& imports, const std::map<uint64_t, size_t>& own_runs,
                 std::span<const File> traces) {
  std::map<uint64_t, std::string> first_paths;
  for (const auto& [id, place] : own_runs) first_paths[id] = traces[place].path();
  std::vector<imports::Imported> kept;
  for (imports::Imported& trace : imports.traces) {
    const auto [first, is_new] = first_paths.try_emplace(trace.id, trace.path);
    if (is_new) {
      kept.push_back(std::move(trace));
    } else {
      imports.notes.push_back(trace.path + " was skipped: it is the same run as " + first->second);
    }
  }
  imports.traces = std::move(kept);
}

// A file that was merged from those of several ranks may lie beside them. They say more than it
// does, but only if they are all there.
void DropMerged(Imports& imports) {
  std::vector<imports::Imported>& traces = imports.traces;
  std::vector<bool> dropped(traces.size());
  for (size_t merged = 0; merged < traces.size(); ++merged) {
    std::vector<size_t> parts;
    uint64_t ops = 0;
    for (size_t part = 0; part < traces.size() && !dropped[merged]; ++part) {
      if (dropped[part] || !traces[merged].sample.Holds(traces[part].sample)) continue;
      parts.push_back(part);
      ops += traces[part].sample.count();
    }
    if (parts.empty()) continue;
    if (ops == traces[merged].sample.count()) {
      dropped[merged] = true;
      imports.notes.push_back(traces[merged].path + " was skipped: it was merged from " +
                              traces[parts.front()].path + " and the files of the other ranks");
      continue;
    }
    for (const size_t part : parts) {
      dropped[part] = true;
      imports.notes.push_back(traces[part].path + " was skipped: it is a part of " +
                              traces[merged].path);
    }
  }
  std::vector<imports::Imported> kept;
  for (size_t index = 0; index < traces.size(); ++index) {
    if (!dropped[index]) kept.push_back(std::move(traces[index]));
  }
  traces = std::move(kept);
}

// Throws Barren or Error. `known` is null unless these paths have been imported before.
Inputs OpenAt(std::span<const std::string> paths, Depths& depths, const Progress& progress,
              std::shared_ptr<const Imports> known) {
  Found found = FindAll(paths, depths);
  std::map<uint64_t, size_t> own_runs;
  Inputs inputs{.notes = std::move(found.notes)};
  inputs.traces = DropRepeats(std::move(found.traces), own_runs, inputs.notes);
  uint64_t foreign_bytes = 0;
  for (const Foreign& foreign : found.foreign) foreign_bytes += foreign.size;
  inputs.bytes_in_all = foreign_bytes;
  for (const File& trace : inputs.traces) inputs.bytes_in_all += trace.Size();

  if (known) {
    inputs.imports = std::move(known);
  } else {
    Imports imports = ImportAll(found, !inputs.traces.empty(), [&](double bytes) {
      inputs.bytes_read = std::max(inputs.bytes_read, static_cast<uint64_t>(bytes * kImportShare));
      if (progress) progress(inputs.bytes_read, inputs.bytes_in_all);
    });
    DropRepeats(imports, own_runs, inputs.traces);
    DropMerged(imports);
    imports.paths.assign(paths.begin(), paths.end());
    imports.depths = depths;
    inputs.imports = std::make_shared<const Imports>(std::move(imports));
  }
  inputs.bytes_per_import =
      (foreign_bytes - inputs.bytes_read) / std::max<size_t>(inputs.imports->traces.size(), 1);
  inputs.bytes_read = foreign_bytes - (inputs.bytes_per_import * inputs.imports->traces.size());
  return inputs;
}

}  // namespace

Inputs OpenInputs(std::span<const std::string> paths, const Progress& progress,
                  ImportCache* cache) {
  const bool is_known =
      cache != nullptr && cache->imports && std::ranges::equal(cache->imports->paths, paths);
  Depths depths = is_known ? cache->imports->depths : Depths();
  std::map<std::string, std::string> refusals;
  // Only an attempt to read a folder's files shows that none of them is a trace.
  while (true) {
    try {
      Inputs inputs = OpenAt(paths, depths, progress, is_known ? cache->imports : nullptr);
      if (cache != nullptr) cache->imports = inputs.imports;
      return inputs;
    } catch (const Barren& barren) {
      for (const auto& [folder, refusal] : barren.refusals) {
        const std::string& first = refusals.try_emplace(folder, refusal).first->second;
        if (++depths[folder] > kMostLevelsDown) throw Error(first);
      }
    }
  }
}

}  // namespace gpurec::files
