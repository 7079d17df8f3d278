#pragma once

#include <span>
#include <string>
#include <string_view>

#include "read/files/capture/capture.h"

// What the names that PyTorch gives to things mean, in whichever profiler's file they turn up.
namespace gpurec::imports {

// Gives `zone` its site. Numbers that differ at every call are dropped from the name, so that calls
// add up; and for the zone of a step, the step is added to `capture`.
void NameZone(Capture& capture, Record& zone, std::string_view name,
              event::SiteKind kind = event::SiteKind::kZone, std::string_view detail = {},
              std::string_view arguments = {});

// An operator's inputs as event::Site has them, from Kineto's words for their types and values.
std::string ArgumentsOf(std::string_view name, std::span<const std::string> types,
                        std::span<const std::string> values);

// For a name such as "train.py(12): main" or "<built-in function len>".
event::SiteId FrameSite(Dictionary& dictionary, std::string_view name);

// For such names between semicolons, the innermost first.
event::PathId StackPath(Dictionary& dictionary, std::string_view frames);

}  // namespace gpurec::imports
