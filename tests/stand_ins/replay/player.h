#pragma once

#include <cupti.h>

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "stand_ins/replay/tape.h"

namespace replay {

struct Answer {
  int result = 0;
  size_t size = 0;
  std::vector<Word> words;
};

// CUPTI also hands a buffer back with no flush, when its thread ends.
enum class Flush : uint8_t { kNone, kOrdinary, kForced };

// An activity buffer as a flush left it.
struct Image {
  uint8_t* memory = nullptr;
  Flush flush{};
  bool handed_back = false;
  size_t size = 0;
  std::vector<Word> offsets;  // Where CUPTI's iterator found records,
  CUptiResult last_result{};  // and what it said after the last.
  std::vector<Word> words;
};

// What the program that plays a tape shares with its libcuda.so.1 and libcupti.so.13.
// Ownership: never destroyed, since the backend calls while the program exits.
// Threads: any, under `mutex`, which is never held while the backend is called.
struct Player {
  std::mutex mutex;

  // Set by the backend.
  CUpti_CallbackFunc subscriber = nullptr;
  void* subscriber_data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
  bool times_kernels = false;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;

  // Set from the tape.
  std::map<std::string, Answer> answers;
  std::deque<Image> due;              // For the backend's next flush.
  std::map<uint8_t*, Image> flushed;  // The latest of each buffer.
};

Player& ThePlayer();

// Gives the backend the images that are due, up to the first that takes a stronger flush.
void CatchUp(Flush flush);

// Copies what the real function answered at this point of the tape. -1 if it was never asked.
int Recall(void* out, const std::string& question);

}  // namespace replay

// The body of a function that answers in `out`, through the Tell of its own library.
#define TELL(...)                                          \
  {                                                        \
    return Tell(out, __func__ __VA_OPT__(, ) __VA_ARGS__); \
  }
