#include "read/replay/counter_replay.h"

#include <utility>

namespace gpurec::model {

CounterSet& CounterReplay::Draft(event::CounterSetId id) {
  if (std::exchange(drafted_, id) != id) draft_ = {};
  return draft_;
}

void CounterReplay::operator()(const event::CounterSection& piece) {
  if (!IsWanted()) return;
  CounterSet& set = Draft(piece.set);
  const auto append = [&](std::string& section) {
    if (section.size() < event::CounterSection::kMaxBytes) section += piece.bytes;
  };
  switch (piece.section) {
    case event::Section::kNames: append(set.names); break;
    case event::Section::kFiles: append(set.files); break;
    case event::Section::kRegions: append(set.regions); break;
    default: break;
  }
}

void CounterReplay::operator()(const event::CounterFunction& function) {
  if (!IsWanted()) return;
  auto& functions = Draft(function.set).functions;
  const uint64_t free = functions.empty() ? 0 : functions.back().first + functions.back().count;
  const uint64_t end = uint64_t{function.first} + function.count;
  if (function.first >= free && function.count > 0 && end <= event::CounterSet::kMaxCounters) {
    functions.push_back(function);
  }
}

void CounterReplay::operator()(const event::CounterSet& set) {
  LabelTimings();
  if (!IsWanted()) return;
  CounterSet row = std::exchange(Draft(set.id), {});
  if (row.functions.size() != set.functions ||
      row.names.size() + row.files.size() + row.regions.size() != set.section_bytes) {
    return;
  }
  row.process = &context_.process();
  row.device = context_.FindDevice(set.device).row;
  row.architecture = context_.texts().Text(set.architecture);
  row.version = set.version;
  row.has_full = set.has_full != 0;
  sets_[set.id] = &context_.builder().catalog().counter_sets.emplace_back(std::move(row));
}

void CounterReplay::operator()(const event::CounterGain& gain) {
  if (!IsWanted()) return;
  if (const auto found = sets_.find(gain.set); found != sets_.end()) {
    Tally& tally = found->second->tallies[gain.index];
    Accumulate(tally.count, gain.count);
    Accumulate(tally.full, gain.full);
  } else if (!std::exchange(missed_, true)) {
    AddNote(
        "some device counts are left out, since the part of the trace that describes them is "
        "missing; read a whole trace",
        event::NoteKind::kGap);
  }
}

void CounterReplay::operator()(const event::InstructionGain& gain) {
  LabelTimings();
  if (!IsWanted()) return;
  Instruction*& row =
      instructions_[{gain.device, gain.code, gain.function, gain.offset, gain.file, gain.line}];
  if (row == nullptr) {
    row = &context_.builder().catalog().instructions.emplace_back(
        Instruction{.process = &context_.process(),
                    .device = context_.FindDevice(gain.device).row,
                    .architecture = context_.FindName(gain.architecture),
                    .function = context_.FindName(gain.function),
                    .file = context_.FindName(gain.file),
                    .code = gain.code,
                    .offset = gain.offset,
                    .line = gain.line});
  }
  Accumulate(row->warps, gain.warps);
  Accumulate(row->threads, gain.threads);
}

void CounterReplay::operator()(const event::StallGain& gain) {
  if (!IsWanted()) return;
  Stall*& row = stalls_[{gain.device, gain.function, gain.file, gain.line, gain.reason}];
  if (row == nullptr) {
    row = &context_.builder().catalog().stalls.emplace_back(
        Stall{.process = &context_.process(),
              .device = context_.FindDevice(gain.device).row,
              .architecture = context_.FindName(gain.architecture),
              .function = context_.FindName(gain.function),
              .file = context_.FindName(gain.file),
              .line = gain.line,
              .reason = context_.FindName(gain.reason)});
  }
  Accumulate(row->samples, gain.samples);
}

void CounterReplay::LabelTimings() {
  if (std::exchange(labelled_, true)) return;
  AddNote(kInstrumentedNote, event::NoteKind::kAdvice);
}

void CounterReplay::AddNote(const char* text, event::NoteKind kind) {
  const Process& process = context_.process();
  context_.builder().catalog().notes.push_back(
      {.run = process.run, .process = &process, .text = text, .kind = kind});
}

}  // namespace gpurec::model
