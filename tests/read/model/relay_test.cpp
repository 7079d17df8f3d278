#include "read/model/relay.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/error.h"
#include "read/files/read.h"
#include "support/harness.h"

namespace gpurec::model {
namespace {

using namespace std::chrono_literals;

// Notes each call's id, and then each time that is settled. It fails at a negative id.
struct Listener final : Consumer {
  void OnRows(Batch batch) override {
    thread = std::this_thread::get_id();
    for (const Call& call : std::get<Rows<Call>>(batch)) {
      if (call.id < 0) throw Error("no room");
      heard.push_back(call.id);
    }
  }
  void OnSettled(Time time) override { heard.push_back(ToNs(time)); }

  std::vector<int64_t> heard;
  std::thread::id thread;
};

void SendCall(Relay& relay, Id id) {
  Load load{.settled = Time(Duration(id + 1))};
  std::get<Load::Table<Call>>(load.tables).push_back({.id = id});
  relay.Send(std::move(load));
}

TEST(Relay, DeliversEverythingInOrderOnAnotherThread) {
  Listener listener;
  Relay relay(listener);
  std::vector<int64_t> expected(40'000);
  std::iota(expected.begin(), expected.end(), 0);
  for (Id id = 0; id < std::ssize(expected); id += 2) SendCall(relay, id);
  relay.Await();
  EXPECT_EQ(listener.heard, expected);
  EXPECT_NE(listener.thread, std::this_thread::get_id());
}

TEST(Relay, HandsTheConsumersFailureToTheSenderAndDeliversNoMore) {
  Listener listener;
  Relay relay(listener);
  const auto send_on = [&] {
    SendCall(relay, 0);
    SendCall(relay, -1);
    for (Id id = 2; id < 40'000; id += 2) SendCall(relay, id);
  };
  EXPECT_THAT(send_on, ::testing::ThrowsMessage<Error>("no room"));
  EXPECT_THROW(relay.Await(), Error);
  EXPECT_THAT(listener.heard, ::testing::ElementsAre(0, 1));
}

// Processes begin and end while the rows of earlier ones are still on their way.
TEST(Relay, LetsTheSummaryComeOutAsOnOneThread) {
  testing::TraceBuilder builder;
  for (auto at = 0us; at < 200ms; at += 20us) {
    builder.Launch("a", at).Kernel("a", at + 5us, at + 15us);
    if (at % 1ms == 0us) builder.EndChunk();
    if (at % 50ms == 40ms) builder.NextProcess(at + 16us);
  }
  const testing::Tables alone = builder.Exit().Build();

  const File file = testing::FileWith(builder.bytes());
  analysis::Summarizer summarizer;
  ASSERT_TRUE(summarizer.MayRunAside());
  const Catalog catalog = files::ReadTraces({&file.path(), 1}, summarizer);
  const analysis::Summary aside = summarizer.Finish(catalog);
  const auto figures = [](const analysis::Summary& summary) {
    const analysis::DeviceSummary& device = summary.devices.at(0);
    return std::tuple(device.kernels, device.times.busy, device.span, device.steps.count);
  };
  EXPECT_EQ(aside.devices.at(0).kernels, 10'000);
  EXPECT_EQ(figures(aside), figures(alone.summary));
}

}  // namespace
}  // namespace gpurec::model
