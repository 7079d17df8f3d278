#pragma once

#include <cupti.h>

#include <map>
#include <string>
#include <vector>

#include "stand_ins/replay/tape.h"

// The capture tool: a library that CUDA and NVTX inject, and that writes the tape named by $TAPE.
// Threads: any. Lines are written whole, in the order of their times.
namespace replay {

// Flushes on a thread of its own, as the backend does. The cases say when, so that a tape shows
// the same things each time that it is made.
void Flush(bool forced = false);

// A stand-in for a handle of the tool's, which the player replaces with the backend's.
Word NewHandle();

std::string Show(Word word);
std::string Show(const char* text);

// The words of an object. Those at the offsets in `pointers` are shown as given there.
std::string Show(const void* object, size_t size,
                 const std::map<size_t, std::string>& pointers = {});

// Writes a line, after the answers that this thread has noted and that have changed.
void Write(const std::string& line);
void Note(const std::string& question, int result, const void* answer, size_t size);

// A member of the struct in which CUPTI passes a driver call's parameters.
struct Field {
  enum class Type : uint8_t { kOther, kText, kStream, kGraph, kNewGraph, kNewExec, kNewMemory };

  CUpti_CallbackId call;
  size_t offset;
  size_t size;
  size_t pointee_size;
  Type type;
};

// These note what a backend might ask about the things that a callback names.
void AskAboutVersions();
void AskAbout(const CUpti_CallbackData& call, const std::vector<Field>& fields);
void AskAbout(CUpti_CallbackId id, const CUpti_GraphData& graph);

}  // namespace replay
