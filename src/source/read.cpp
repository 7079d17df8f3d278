#include "source/read.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <map>
#include <memory>

#include "base/error.h"
#include "collector/recovery.h"
#include "source/trace_source.h"

namespace gpurec::source {
namespace {

File OpenPath(const std::string& path) {
  try {
    return File::Open(path, O_RDONLY | O_NONBLOCK);  // Or a named pipe would hold us here.
  } catch (const SystemError& error) {
    throw Error(std::string(error.what()) + "; name a .gpurec file, or a folder of them");
  }
}

bool IsRegularFile(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

void AddFolder(const std::string& folder, std::vector<File>& files) {
  std::vector<std::string> names = ListDirectory(folder);
  std::ranges::sort(names);
  const size_t before = files.size();
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder, name);
    const bool named_as_trace = name.ends_with(".gpurec");
    if (!IsRegularFile(path) || (!named_as_trace && access(path.c_str(), R_OK) != 0)) continue;
    File file = OpenPath(path);
    if (named_as_trace || format::LooksLikeTrace(file)) files.push_back(std::move(file));
  }
  if (files.size() == before) {
    throw Error(folder + " holds no traces; name the folder that gpurec run wrote to");
  }
}

std::vector<File> OpenAll(std::span<const std::string> paths) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {  // A job may have thousands.
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  std::vector<File> files;
  for (const std::string& path : paths) {
    File file = OpenPath(path);
    const mode_t mode = file.Status().st_mode;
    if (S_ISDIR(mode)) {
      AddFolder(path, files);
    } else if (S_ISREG(mode)) {
      files.push_back(std::move(file));
    } else {
      throw Error(path + " is not a regular file; save the trace to one first");
    }
  }
  return files;
}

// Of several copies of one run, the longest has the most.
std::vector<File> DropRepeats(std::vector<File> files) {
  std::vector<File> kept;
  std::map<uint64_t, size_t> by_run;
  for (File& file : files) {
    const auto run = collector::IdentifyRun(file);
    const size_t place = run ? by_run.try_emplace(run->id, kept.size()).first->second : kept.size();
    if (place == kept.size()) {
      kept.push_back(std::move(file));
    } else if (file.Size() > kept[place].Size()) {
      kept[place] = std::move(file);
    }
  }
  return kept;
}

}  // namespace

model::Catalog ReadTraces(std::span<const std::string> paths, model::Consumer& consumer,
                          const ReadOptions& options) {
  struct Reading {
    std::unique_ptr<TraceSource> source;
    Time position = Time::min();
    Time settled = Time::min();
  };

  model::Catalog catalog;
  model::Builder builder(catalog, consumer);
  format::Decoder decoder;
  std::list<Reading> readings;
  uint64_t bytes_read = 0;
  uint64_t bytes_in_all = 0;
  for (File& file : DropRepeats(OpenAll(paths))) {
    bytes_in_all += file.Size();
    readings.push_back({std::make_unique<TraceSource>(std::move(file), TraceSource::Rings::kInclude,
                                                      builder, decoder)});
  }

  // Always the trace that is furthest behind, so that consumers see time pass only once.
  while (!readings.empty()) {
    const auto behind = std::ranges::min_element(readings, {}, &Reading::position);
    bytes_read -= behind->source->bytes_read();
    const bool more = behind->source->Step();
    bytes_read += behind->source->bytes_read();
    if (options.progress) options.progress(bytes_read, bytes_in_all);
    if (!more) {
      behind->source->Finish();
      readings.erase(behind);
      continue;
    }
    behind->position = behind->source->position();
    behind->settled = behind->source->Settled();
    builder.Settle(std::ranges::min_element(readings, {}, &Reading::settled)->settled);
  }
  builder.Flush();
  return catalog;
}

}  // namespace gpurec::source
