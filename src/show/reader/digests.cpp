// The digests that `gpurec fleet` makes, merges and prints.

#include <cstring>

#include "analysis/fleet/digest_coding.h"
#include "base/text.h"
#include "read/files/runs.h"
#include "show/json/fleet.h"
#include "show/reader/boundary.h"
#include "show/text/fleet.h"

using namespace gpurec;
using namespace gpurec::reader;

namespace {

ByteView ViewOf(const gpurec_bytes& bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data), bytes.count};
}

analysis::Digest Merged(std::span<const gpurec_bytes> encoded) {
  analysis::Digest digest;
  for (const gpurec_bytes& part : encoded) digest.Add(ViewOf(part));
  return digest;
}

void MakeDigest(const report::Input& input, size_t parts, gpurec_bytes* digest,
                gpurec_bytes* runs) {
  analysis::Summarizer summarizer(input.SummaryOptions());
  model::Catalog catalog = input.Read(summarizer);
  analysis::Summary summary = summarizer.Finish(catalog);
  std::vector<uint64_t> identities;
  for (const model::Run& run : catalog.runs) {
    if (run.identity != 0) identities.push_back(run.identity);
  }
  const Bytes encoded = analysis::Digest(std::move(summary), std::move(catalog), parts).Encode();
  HandOver(std::as_bytes(std::span(identities)), runs);
  HandOver(std::as_bytes(std::span(encoded)), digest);
}

}  // namespace

gpurec_status gpurec_run_key(const char* path, gpurec_bytes* key) {
  return Answer([&] { HandOver(files::RunKey(&Given(path)), key); });
}

gpurec_status gpurec_trace_digest(const gpurec_trace* trace, size_t parts, gpurec_bytes* digest,
                                  gpurec_bytes* runs) {
  return Answer([&] {
    const report::Input input = Given(trace).input;
    if (input.narrows())
      throw UsageError("a digest is of whole traces; narrow one with gpurec_part_digest");
    MakeDigest(input, parts, digest, runs);
  });
}

gpurec_status gpurec_part_digest(const gpurec_trace_options* options, const gpurec_bytes* clock,
                                 size_t parts, gpurec_bytes* digest, gpurec_bytes* runs) {
  return Answer([&] {
    report::Input input = InputFrom(options);
    input.BecomePart(clock != nullptr ? std::optional(analysis::DecodeJobClock(ViewOf(*clock)))
                                      : std::nullopt);
    input.Prepare();
    MakeDigest(input, parts, digest, runs);
  });
}

gpurec_status gpurec_digest_clock(const gpurec_bytes* digest, const gpurec_trace_options* options,
                                  gpurec_bytes* clock) {
  return Answer([&] {
    const gpurec_trace_options asked = Load(options);
    const analysis::Fleet fleet =
        Merged({&Given(digest), 1}).Conclude({.step_name = OrEmpty(asked.step_zone)});
    const Bytes encoded = analysis::EncodeJobClock(analysis::JobClock::Of(
        fleet.catalog, fleet.summary.ranks, (asked.flags & GPUREC_TRACE_ALIGN) != 0));
    HandOver(std::as_bytes(std::span(encoded)), clock);
  });
}

gpurec_status gpurec_digest_choose(const gpurec_bytes* runs, const uint64_t* file_bytes,
                                   size_t count, gpurec_bytes* chosen) {
  return Answer([&] {
    std::vector<files::Copy> copies(count);
    for (size_t index = 0; index < count; ++index) {
      const gpurec_bytes& identities = (&Given(runs))[index];
      files::Copy& copy = copies[index];
      copy.bytes = (&Given(file_bytes))[index];
      copy.runs.resize(identities.count / sizeof(uint64_t));
      if (!copy.runs.empty())
        std::memcpy(copy.runs.data(), identities.data, std::span(copy.runs).size_bytes());
    }
    const std::vector<uint64_t> indices = files::ChooseCopies(copies);
    HandOver(std::as_bytes(std::span(indices)), chosen);
  });
}

gpurec_status gpurec_digest_merge(const gpurec_bytes* digests, size_t count, gpurec_bytes* merged) {
  return Answer([&] {
    const Bytes encoded = Merged({&Given(digests), count}).Encode();
    HandOver(std::as_bytes(std::span(encoded)), merged);
  });
}

gpurec_status gpurec_digest_print(const gpurec_bytes* digest, const gpurec_fleet_options* options,
                                  gpurec_bytes* text) {
  return Answer([&] {
    const gpurec_fleet_options asked = Load(options);
    const report::SummaryRequest request = RequestFrom(asked.print);
    std::vector<report::Unread> unread;
    for (const gpurec_unread& file : std::span(asked.unread, asked.unread_count)) {
      unread.push_back({ValidUtf8(OrEmpty(file.path)), ValidUtf8(OrEmpty(file.why))});
    }
    const analysis::Fleet fleet =
        Merged({&Given(digest), 1}).Conclude({.step_name = OrEmpty(asked.step_zone)});
    HandOver(request.json ? report::Dump(report::FleetJson(fleet, unread), 2) + "\n"
                          : report::FleetText(fleet, unread, request.limits),
             text);
  });
}
