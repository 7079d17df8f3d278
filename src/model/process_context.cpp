#include "model/process_context.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/file.h"
#include "model/native_frames.h"
#include "model/range_names.h"

namespace gpurec::model {
namespace {

using event::SiteKind;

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
          .multiprocessors = device.multiprocessors};
}

void ProcessContext::Define(const event::Name& piece) {
  const auto index = static_cast<size_t>(piece.id);
  if (texts_.Add(piece) && index < names_.size()) names_[index] = nullptr;
}

void ProcessContext::Define(const event::Device& device) {
  const auto index = static_cast<size_t>(device.id);
  if (index == 0 || index > event::Device::kMaxCount || FindDevice(device.id).row != nullptr) {
    return;
  }
  devices_.resize(std::max(devices_.size(), index + 1));
  devices_[index].row = &builder_.AddDevice(Describe(device, *process_.run, texts_));
}

void ProcessContext::Define(const event::Site& site) {
  if (static_cast<size_t>(site.id) > event::Site::kMaxCount) return;
  Site& row = sites_[site.id].site = {.name = FindName(site.name),
                                      .function = FindName(site.function),
                                      .file = FindName(site.file),
                                      .detail = FindName(site.detail),
                                      .line = site.line,
                                      .kind = site.kind};
  if (site.kind == SiteKind::kZone && row.name != nullptr) GroupByOperation(row);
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
      symbol.inlined >= event::Symbol::kMaxInlined) {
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
  if (index == 0 || index > event::Path::kMaxCount || FindPath(path.id) != nullptr) return;
  const SiteState& state = FindSiteState(path.site);
  const Path* row = FindPath(path.outer);
  for (const Site& site : state.symbols.empty() ? std::span(&state.site, 1) : state.symbols) {
    row = builder_.catalog().paths.Intern(row, site);
  }
  paths_.resize(std::max(paths_.size(), index + 1));
  paths_[index] = row;
}

void ProcessContext::Define(const event::Label& label) {
  if (labels_.size() >= event::Label::kMaxCount) return;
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
