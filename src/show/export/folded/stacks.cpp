#include "show/export/folded/stacks.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "read/model/enum_names.h"
#include "read/model/origins/dispatch.h"

namespace gpurec::folded {
namespace {

model::Id IdOf(const model::Path* path) { return path != nullptr ? path->id : 0; }

std::vector<const model::Path*> OutermostFirst(const model::Path* path) {
  std::vector<const model::Path*> chain;
  for (; path != nullptr; path = path->outer) {
    if (!model::OnlyDispatches(path->site)) chain.push_back(path);
  }
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace

Stacks::Total& Stacks::TotalOf(std::string_view name, const model::Origin& origin) {
  Total& total =
      totals_[{reinterpret_cast<uintptr_t>(name.data()), IdOf(origin.stack), IdOf(origin.zones),
               origin.module != nullptr ? origin.module->folded : nullptr, origin.pass}];
  total.name = name;
  total.origin = origin;
  return total;
}

void Stacks::Add(const model::IdlePart& part) {
  Total& total = TotalOf(part.cause, part.origin);
  ++total.timed;
  Accumulate(total.gpu_time, part.end - part.start);
}

// A zone's own time lies beside its inner zones, as a function's does.
void Stacks::AddPiece(const analysis::ZonePiece& piece) {
  const analysis::StreamZone& zone = piece.zone;
  Total& total = TotalOf(zone.name != nullptr ? std::string_view(zone.name->text) : "(unnamed)",
                         {.zones = zone.nest != nullptr ? zone.nest->outer : nullptr});
  total.is_zone = true;
  ++total.timed;
  Accumulate(total.gpu_time, piece.end - piece.start);
}

void Stacks::OnRows(model::Batch batch) {
  if (const auto* zones = std::get_if<model::Rows<model::Zone>>(&batch)) {
    for (const model::Zone& zone : *zones) zones_.Add(zone);
  }
  const auto* ops = std::get_if<model::Rows<model::GpuOp>>(&batch);
  if (ops == nullptr) return;
  for (const model::GpuOp& op : *ops) {
    zones_.NoteWork(*op.process, op.device);
    const bool counts = op.timed() || (op.set_aside && op.sample != 0);
    if (!counts || !op.occupies_gpu()) continue;
    Total& total =
        TotalOf(op.name != nullptr ? std::string_view(op.name->text) : "(unnamed)", op.origin);
    (op.timed() ? total.timed : total.set_aside) += op.weight;
    if (!op.timed()) continue;
    // A launch that was sampled stands for others.
    const Duration longest = Duration::max() / std::max(op.weight, 1U);
    Accumulate(total.gpu_time, std::min(op.end - op.start, longest) * op.weight);
  }
}

Stack Stacks::StackOf(const Total& total) {
  Stack stack;
  const auto add = [&](std::string_view text, Role role) {
    stack.frames.push_back(text);
    stack.roles.push_back(role);
  };
  const model::Origin& origin = total.origin;
  const std::vector<const model::Path*> zones = OutermostFirst(origin.zones);
  const auto first_operator = std::ranges::find(zones, event::SiteKind::kOperator,
                                                [](const auto* path) { return path->site.kind; });
  for (const model::Path* zone : std::span(zones.begin(), first_operator))
    add(TextOf(*zone), Role::kZone);
  for (const model::Path* frame : OutermostFirst(origin.stack))
    add(TextOf(*frame), frame->own == frame ? Role::kOwnFrame : Role::kLibraryFrame);
  if (origin.module != nullptr) add(origin.module->folded->text, Role::kModule);
  if (origin.pass == model::Phase::kBackward) add("backward", Role::kOperator);
  for (const model::Path* zone : std::span(first_operator, zones.end()))
    add(TextOf(*zone), Role::kOperator);
  stack.frames.push_back(total.name);
  if (total.is_zone) stack.roles.push_back(Role::kZone);
  return stack;
}

std::vector<Stack> Stacks::Finish() {
  zones_.Settle(Time::max());
  std::map<std::vector<std::string_view>, Stack> merged;
  for (const auto& [key, total] : totals_) {
    if (total.timed == 0) continue;
    Stack stack = StackOf(total);
    Stack& sum = merged[std::move(stack.frames)];
    sum.roles = std::move(stack.roles);
    Accumulate(sum.gpu_time, total.gpu_time);
    const double more = static_cast<double>(total.gpu_time.count()) * total.set_aside / total.timed;
    Accumulate(sum.gpu_time, Duration(static_cast<int64_t>(std::min(more, 0x1p62))));
  }
  std::vector<Stack> stacks;
  stacks.reserve(merged.size());
  for (const auto& [frames, sum] : merged) stacks.push_back({frames, sum.roles, sum.gpu_time});
  return stacks;
}

std::string_view Stacks::TextOf(const model::Path& path) {
  const auto [entry, fresh] = texts_.try_emplace(path.id);
  if (fresh) entry->second = model::Describe(path.site);
  return entry->second;
}

std::string LineOf(const Stack& stack) {
  std::string line;
  for (const std::string_view frame : stack.frames) {
    // The format has no escapes.
    std::string text = Printable(frame);
    std::ranges::replace(text, ';', ',');
    line += text + ';';
  }
  line.back() = ' ';
  return line + std::to_string(stack.gpu_time.count()) + '\n';
}

}  // namespace gpurec::folded
