#include "source/read.h"

#include <fcntl.h>

#include <algorithm>
#include <ctime>
#include <list>

#include "base/text.h"
#include "source/inputs.h"
#include "source/trace_source.h"

namespace gpurec::source {
namespace {

// A lock may not reach another host, but a collector there writes every ten seconds.
constexpr time_t kLongestQuietSeconds = 15;

bool IsBeingWritten(const File& trace) {
  return trace.IsLockedElsewhere() ||
         time(nullptr) - trace.Status().st_mtime < kLongestQuietSeconds;
}

}  // namespace

class Reader::Sources {
 public:
  Sources(Inputs inputs, model::Catalog& catalog, model::Consumer& consumer, ReadOptions options)
      : inputs_(std::move(inputs)), options_(std::move(options)), builder_(catalog, consumer) {
    for (File& file : inputs_.traces) {
      Reading& reading = readings_.emplace_back();
      if (options_.follow)
        reading.followed.emplace(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), file.path());
      auto source = std::make_unique<TraceSource>(std::move(file), TraceSource::Rings::kInclude,
                                                  builder_, decoder_);
      source->Narrow(options_.from, options_.to);
      reading.source = std::move(source);
      reading.run = &catalog.runs.back();
    }
    for (const imports::Imported& imported : inputs_.imports->traces) {
      readings_.push_back({std::make_unique<imports::ImportedSource>(
          imported, inputs_.bytes_per_import, builder_, decoder_)});
    }
    for (const std::string& note : inputs_.imports->notes) {
      catalog.notes.push_back({.run = &catalog.runs.front(),
                               .text = ValidUtf8(note),
                               .kind = event::NoteKind::kAdvice});
    }
    if (options_.opened) options_.opened(catalog);
  }

  // Always the trace that is furthest behind, so that consumers see time pass only once.
  State Step() {
    const auto behind = std::ranges::min_element(readings_, {}, [](const Reading& reading) {
      return std::pair(reading.waiting, reading.position);
    });
    if (behind == readings_.end() || behind->waiting) {
      for (Reading& reading : readings_) reading.waiting = false;
      builder_.Flush();
      return readings_.empty() ? State::kDone : State::kWaiting;
    }
    // Asked first, or the last chunk could be written between the two.
    const bool may_grow =
        behind->followed && !behind->run->closed && IsBeingWritten(*behind->followed);
    if (StepSource(*behind->source)) {
      behind->position = behind->source->position();
      behind->settled = behind->source->Settled();
      builder_.Settle(std::ranges::min_element(readings_, {}, &Reading::settled)->settled);
    } else if (may_grow) {
      behind->waiting = true;
    } else {
      behind->source->Finish();
      readings_.erase(behind);
    }
    return State::kReading;
  }

 private:
  struct Reading {
    std::unique_ptr<model::Source> source;
    Time position = Time::min();
    Time settled = Time::min();
    const model::Run* run = nullptr;
    std::optional<File> followed;
    bool waiting = false;
  };

  bool StepSource(model::Source& source) {
    inputs_.bytes_read -= source.bytes_read();
    const bool more = source.Step();
    inputs_.bytes_read += source.bytes_read();
    if (options_.progress) options_.progress(inputs_.bytes_read, inputs_.bytes_in_all);
    return more;
  }

  Inputs inputs_;
  ReadOptions options_;
  model::Builder builder_;
  format::Decoder decoder_;
  std::list<Reading> readings_;
};

Reader::Reader(std::span<const std::string> paths, model::Consumer& consumer, ReadOptions options) {
  Inputs inputs = OpenInputs(paths, options.progress, options.cache);
  sources_ = std::make_unique<Sources>(std::move(inputs), catalog_, consumer, std::move(options));
}

Reader::~Reader() = default;

Reader::State Reader::Step() { return sources_->Step(); }

model::Catalog ReadTraces(std::span<const std::string> paths, model::Consumer& consumer,
                          const ReadOptions& options) {
  Reader reader(paths, consumer, options);
  while (reader.Step() == Reader::State::kReading) {
  }
  return std::move(reader.catalog());
}

}  // namespace gpurec::source
