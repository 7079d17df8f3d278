#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "read/files/capture/imported.h"

namespace gpurec::imports {

// Whether a file of this name that turns out to be no trace is worth a word.
bool IsNamedLikeATrace(std::string_view name);

class Capture;
class Content;

// Turns other profilers' files into traces, knowing each by its content.
// Threads: one at a time.
class Importer {
 public:
  // Is told what share of the current file is done.
  using Progress = std::function<void(double)>;

  struct Results {
    std::vector<Imported> traces;
    std::vector<std::string> notes;  // About what is in none of them.
  };

  explicit Importer(Progress progress);
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  // Files that are parts of one recording must come one after another. Throws NotATrace, after
  // which the importer is as it was, or Error.
  void Add(const File& file);

  // Add, for a file that was only found in a folder. False, maybe with a note, if it is no trace.
  bool Try(const File& file);

  Results Finish();

 private:
  void AddArchive(const std::string& name, Content& content);
  void AddContent(const std::string& name, Content& content, const File* file);
  void PassOver(const std::string& name, std::string_view advice);
  void AddCsv(const std::string& name, Content& content);
  void StoreLatest();
  void StoreCsvSets();
  void Store(Capture& capture);

  Progress progress_;
  std::shared_ptr<SpillFile> payloads_ = std::make_shared<SpillFile>(SpillFile::kRoomy);
  Results results_;
  std::unique_ptr<Capture> latest_;  // Waits for the end of its archive, which may be damaged.

  // Of rocprofv3's tables, whose paths start with `csv_start_`: by how they end.
  std::string csv_start_;
  std::map<std::string, std::unique_ptr<Capture>> csv_sets_;
};

}  // namespace gpurec::imports
