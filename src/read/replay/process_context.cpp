#include "read/replay/process_context.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/file.h"
#include "read/model/origins/native_frames.h"
#include "read/replay/range_names.h"

namespace gpurec::model {
namespace {

using event::SiteKind;

// About what a process's own tables take for one definition, beside its text.
constexpr size_t kNameEntryBytes = 112;
constexpr size_t kSiteEntryBytes = 128;
constexpr size_t kPathEntryBytes = 24;

constexpr size_t kPassedOverKept = 8;

// Without these, times would be judged and summed up differently.
bool DecidesAFigure(std::string_view name) {
  return name == "cuCtxSynchronize" || name == "cuStreamSynchronize" || name == "cuGraphLaunch" ||
         name.starts_with("Migration ");
}

SiteKind KindOfFrame(std::string_view file) {
  return IsLibraryFile(file) ? SiteKind::kLibraryFrame : SiteKind::kFrame;
}

// Inductor makes these with exec. Other code in "<string>" is the user's own, from python -c.
bool IsGeneratedLauncher(const Site& site) {
  return site.file->text == "<string>" && site.function != nullptr &&
         site.function->text == "launcher";
}

}  // namespace

Device Describe(const event::Device& device, const Run& run, const format::NameTexts& texts) {
  return {.host = run.host,
          .api = device.api,
          .ordinal = device.ordinal,
          .uuid = texts.Text(device.uuid),
          .name = texts.Text(device.name),
          .memory_bytes = device.memory_bytes,
          .multiprocessors = device.multiprocessors,
          .capability = device.capability,
          .clock_khz = device.clock_khz,
          .memory_bytes_per_s = device.memory_bytes_per_s};
}

ProcessContext::~ProcessContext() {
  if (Allowance* allowance = builder_.allowance()) {
    allowance->held_definition_bytes -= charged_bytes_;
  }
}

bool ProcessContext::IsWithin(size_t number, size_t limit) {
  if (number > limit) overruns_.Count(Limit::kDefinitions);
  return number <= limit;
}

// One refusal is for good, or a path could be kept without a site that it passes through.
bool ProcessContext::Affords(size_t bytes) {
  Allowance* allowance = builder_.allowance();
  if (allowance == nullptr) return true;
  const Catalog& catalog = builder_.catalog();
  process_.lacks_definitions |=
      catalog.names.bytes() + catalog.paths.bytes() + allowance->held_definition_bytes + bytes >
      allowance->definition_bytes;
  if (process_.lacks_definitions) return false;
  allowance->held_definition_bytes += bytes;
  charged_bytes_ += bytes;
  return true;
}

void ProcessContext::Define(const event::Name& piece) {
  const std::string* known = texts_.Find(piece.id);
  const bool is_next = piece.offset == (known != nullptr ? known->size() : 0);
  if (known != nullptr && !is_next) return;  // A checkpoint restates it.
  // Half a name would be taken for the whole, so one that is begun is finished.
  if (!Affords(kNameEntryBytes + piece.text.size()) && known == nullptr &&
      !DecidesAFigure(piece.text)) {
    PassOver(piece);
  } else if (texts_.Add(piece)) {
    if (const auto index = static_cast<size_t>(piece.id); index < names_.size()) {
      names_[index] = nullptr;
    }
  } else if (is_next) {
    overruns_.Count(Limit::kDefinitions);
  }
}

void ProcessContext::PassOver(const event::Name& piece) {
  if (piece.offset == 0) {
    if (passed_over_.size() == kPassedOverKept) passed_over_.erase(passed_over_.begin());
    passed_over_.emplace_back(piece.id, piece.text);
  } else if (!passed_over_.empty() && passed_over_.back().first == piece.id &&
             piece.offset < event::Name::kMaxBytes) {
    passed_over_.back().second += piece.text;
  }
}

void ProcessContext::Insist(event::NameId id) {
  for (const auto& [passed, text] : passed_over_) {
    if (passed == id) texts_.Add({.id = id, .text = text});
  }
}

void ProcessContext::Define(const event::Device& device) {
  const auto index = static_cast<size_t>(device.id);
  if (index == 0 || FindDevice(device.id).row != nullptr) return;
  if (!IsWithin(index, event::Device::kMaxCount)) return;
  Insist(device.name);
  Insist(device.uuid);
  devices_.resize(std::max(devices_.size(), index + 1));
  Device row = Describe(device, *process_.run, texts_);
  // A launcher often hides all GPUs but one from each worker, and Kineto gives only the ordinal.
  if (process_.run->imported_from == "kineto") row.seen_by = process_.pid.value_or(0);
  Device* added = &builder_.AddDevice(std::move(row));
  distinct_devices_ += std::ranges::count(devices_, added, &DeviceState::row) == 0 ? 1 : 0;
  devices_[index].row = added;
}

void ProcessContext::Define(const event::Site& site) {
  if (!IsWithin(static_cast<size_t>(site.id), event::Site::kMaxCount)) return;
  if (!sites_.contains(site.id) && !Affords(kSiteEntryBytes)) return;
  Site& row = sites_[site.id].site = {.name = FindName(site.name),
                                      .function = FindName(site.function),
                                      .file = FindName(site.file),
                                      .detail = FindName(site.detail),
                                      .line = site.line,
                                      .kind = site.kind,
                                      .arguments = FindName(site.arguments)};
  if (site.kind == SiteKind::kZone && row.name != nullptr) GroupByOperation(row);
  if (site.kind == SiteKind::kModule && row.name != nullptr && row.detail != nullptr) {
    Catalog& catalog = builder_.catalog();
    sites_[site.id].module =
        catalog.modules.Intern(catalog.names, row.detail->text, row.name->text, row.function);
  }
  if (row.file == nullptr) return;
  if (site.kind == SiteKind::kFrame) {
    row.kind = IsGeneratedLauncher(row) ? SiteKind::kLibraryFrame : KindOfFrame(row.file->text);
  }
  if (site.kind == SiteKind::kAddress) {
    const std::string place = fmt::format("{}+{:#x}", BaseName(row.file->text), site.line);
    sites_[site.id].binary = row.file;
    row = {.function = builder_.catalog().names.Intern(place), .kind = SiteKind::kLibraryFrame};
  }
}

void ProcessContext::GroupByOperation(Site& site) {
  const std::optional<std::string> operation = OperationOfRange(site.name->text);
  if (!operation) return;
  Names& names = builder_.catalog().names;
  site.detail =
      site.detail != nullptr ? names.Intern(site.detail->text + ": " + site.name->text) : site.name;
  site.name = names.Intern(*operation);
}

void ProcessContext::Define(const event::Symbol& symbol) {
  const auto found = sites_.find(symbol.site);
  if (found == sites_.end() || symbol.inlined != found->second.symbols.size() ||
      symbol.inlined >= event::Symbol::kMaxInlined || !Affords(kSiteEntryBytes)) {
    return;
  }
  Names& names = builder_.catalog().names;
  const auto intern = [&](std::string_view text) {
    return text.empty() ? nullptr : names.Intern(text.substr(0, event::Name::kMaxBytes));
  };
  SiteState& state = found->second;
  Site site{.function = symbol.function.empty() ? state.site.function : intern(symbol.function),
            .file = intern(symbol.file),
            .line = symbol.line};
  site.kind = IsOwnNativeFrame(site, state.binary) ? SiteKind::kFrame : SiteKind::kLibraryFrame;
  state.symbols.push_back(site);
}

void ProcessContext::Define(const event::Path& path) {
  const auto index = static_cast<size_t>(path.id);
  if (index == 0 || FindPath(path.id).row != nullptr) return;
  if (!IsWithin(index, event::Path::kMaxCount) || !Affords(kPathEntryBytes)) return;
  const SiteState& state = FindSiteState(path.site);
  PathState extended = FindPath(path.outer);
  if (state.module != nullptr) extended.module = state.module;
  for (const Site& site : state.symbols.empty() ? std::span(&state.site, 1) : state.symbols) {
    Extend(extended, site);
  }
  paths_.resize(std::max(paths_.size(), index + 1));
  paths_[index] = {.row = extended.row, .module = extended.module};
}

void ProcessContext::NoteStack(event::PathId id) const {
  const auto index = static_cast<size_t>(id);
  if (index >= paths_.size()) return;
  builder_.catalog().paths.NoteStack(paths_[index].row);
  paths_[index].is_known_as_stack = true;
}

void ProcessContext::Extend(PathState& path, const Site& site) {
  Catalog& catalog = builder_.catalog();
  if (site.kind == SiteKind::kModule) return;
  if (path.row != nullptr && path.row->depth == Paths::kMaxDepth)
    overruns_.Count(Limit::kPathDepth);
  path.row = catalog.paths.Intern(path.row, site);
  if (site.function != nullptr && site.file == nullptr) {
    path.module = catalog.modules.InternFrame(catalog.names, path.module, site.function->text);
  }
}

void ProcessContext::Define(const event::Label& label) {
  if (builder_.allowance() != nullptr) return;
  if (!labels_.contains({label.thread, label.stream}) &&
      !IsWithin(labels_.size() + 1, event::Label::kMaxCount)) {
    return;
  }
  Label*& row = labels_[{label.thread, label.stream}];
  if (row == nullptr) row = &builder_.catalog().labels.emplace_back();
  *row = {.process = &process_,
          .name = FindName(label.name),
          .thread = label.thread,
          .stream = label.stream};
}

const ProcessContext::SiteState& ProcessContext::FindSiteState(event::SiteId id) const {
  static const SiteState unknown;
  const auto found = sites_.find(id);
  return found != sites_.end() ? found->second : unknown;
}

const Name* ProcessContext::InternName(event::NameId id) {
  const std::string* text = texts_.Find(id);
  if (text == nullptr) return nullptr;
  const Name* name = builder_.catalog().names.Intern(*text);
  if (const auto index = static_cast<size_t>(id); index <= event::Name::kMaxCount) {
    names_.resize(std::max(names_.size(), index + 1));
    names_[index] = name;
  }
  return name;
}

}  // namespace gpurec::model
