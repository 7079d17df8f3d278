#include "read/files/rocprof/rocprof.h"

#include "read/files/capture/copies.h"
#include "read/files/capture/pytorch.h"
#include "read/files/parse/decimal.h"

namespace gpurec::imports {

Shape ShapeOf(const Dispatch& dispatch) {
  return {.grid = BlocksOf(dispatch.work_items, dispatch.workgroup),
          .block = dispatch.workgroup,
          .registers = dispatch.registers,
          .shared_bytes = event::ToMaybe(dispatch.lds_bytes),
          .local_bytes = event::ToMaybe(dispatch.scratch_bytes)};
}

std::string_view KernelName(std::string_view symbol) {
  for (const std::string_view mark : {".kd", " [clone .kd]"}) {
    if (symbol.ends_with(mark)) symbol.remove_suffix(mark.size());
  }
  return symbol;
}

void AddRegion(Capture& capture, Record region, std::string_view domain, std::string_view name) {
  if (domain.starts_with(kRanges)) {
    region.kind = region.start == region.end ? Kind::kMark : Kind::kZone;
    NameZone(capture, region, name);
  } else {
    region.kind = Kind::kCall;
    region.subject = Number(capture.dictionary.Name(name));
  }
  capture.Add(region);
}

void AddCopy(Capture& capture, Record copy, std::string_view direction,
             std::optional<int64_t> source, std::optional<int64_t> destination) {
  copy.kind = Kind::kOp;
  copy.op = event::OpKind::kCopy;
  copy.subject = Number(capture.dictionary.Name(direction));
  ReadDirection(direction, copy);
  const bool to_host = copy.destination == event::Memory::kHost;
  const std::optional<int64_t> gpu = to_host ? source : destination;
  const bool within_host = to_host && copy.source == event::Memory::kHost;
  if (gpu && !within_host) copy.device = capture.FindDevice(*gpu);
  capture.Add(copy);
}

void AddScratch(Capture& capture, Record scratch, std::string_view operation,
                std::optional<int64_t> flags) {
  using event::ScratchOp;
  scratch.kind = Kind::kScratch;
  // ROCm numbers these two as we do.
  scratch.link = Unsigned(flags) & (event::Scratch::kUseOnce | event::Scratch::kAlternate);
  if (operation.ends_with("ALLOC")) scratch.extra = Number(ScratchOp::kAlloc);
  if (operation.ends_with("FREE")) scratch.extra = Number(ScratchOp::kFree);
  if (operation.ends_with("RECLAIM")) scratch.extra = Number(ScratchOp::kReclaim);
  capture.Add(scratch);
}

}  // namespace gpurec::imports
