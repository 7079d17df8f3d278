#pragma once

#include <gmock/gmock.h>
#include <gpurec/gpurec.hpp>

#include "read/model/enum_names.h"
#include "support/harness.h"

namespace gpurec::testing {

// A test inside a session that records to memory.
class InSession : public ::testing::Test {
 protected:
  void SetUp() override { Start(); }
  void TearDown() override { gpurec_session_abandon(); }

  void Start(uint32_t flags = 0, const gpurec_sink* sink = nullptr) {
    const gpurec_session_options options{
        .size = sizeof(options),
        .sink = sink != nullptr ? sink : gpurec_buffer_sink(buffer.get()),
        .ring_bytes = 2 * kMiB,
        .flags = flags};
    ASSERT_EQ(gpurec_session_start(&options), GPUREC_OK) << gpurec_last_error();
  }

  Tables SoFar() const {
    Bytes trace(gpurec_buffer_read(buffer.get(), nullptr, 0));
    gpurec_buffer_read(buffer.get(), trace.data(), trace.size());
    return Read(trace);
  }

  Tables Stop() const {
    EXPECT_EQ(gpurec_session_stop(), GPUREC_OK) << gpurec_last_error();
    return SoFar();
  }

  // "name<parent state" for each zone, in the order of their begins.
  static std::vector<std::string> Outline(const Tables& tables) {
    std::map<model::Id, const model::Zone*> by_id;
    for (const model::Zone& zone : tables.zones()) by_id[zone.id] = &zone;
    std::vector<std::string> lines;
    lines.reserve(by_id.size());
    for (const auto& [id, zone] : by_id) {
      const std::string parent =
          zone->parent != 0 ? "<" + by_id.at(zone->parent)->site.name->text : "";
      lines.push_back(zone->site.name->text + parent + " " +
                      std::string(model::ToString(zone->state)));
    }
    return lines;
  }

  static std::map<std::string, uint64_t> Losses(const Tables& tables) {
    std::map<std::string, uint64_t> losses;
    for (const auto& [kind, count] : tables.summary.losses) {
      const model::LossText words = model::Explain(kind);
      losses[std::string(words.source) + " " + std::string(words.reason)] = count;
    }
    return losses;
  }

  Buffer buffer{gpurec_buffer_create()};
};

}  // namespace gpurec::testing
