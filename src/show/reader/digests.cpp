// The digests that `gpurec fleet` makes, merges and prints.

#include "base/text.h"
#include "show/json/fleet.h"
#include "show/reader/boundary.h"
#include "show/text/fleet.h"

using namespace gpurec;
using namespace gpurec::reader;

namespace {

analysis::Digest Merged(std::span<const gpurec_bytes> encoded) {
  analysis::Digest digest;
  for (const gpurec_bytes& part : encoded) {
    digest.Add({reinterpret_cast<const uint8_t*>(part.data), part.count});
  }
  return digest;
}

}  // namespace

gpurec_status gpurec_trace_digest(const gpurec_trace* trace, size_t parts, gpurec_bytes* digest,
                                  gpurec_bytes* runs) {
  return Answer([&] {
    const report::Input input = Given(trace).input;
    if (input.narrows())
      throw UsageError("a digest is of whole traces; open them with no narrowing");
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
