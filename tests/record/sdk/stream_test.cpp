#include <gpurec/adapter.h>

#include <future>
#include <thread>

#include "record/sdk/fake_device.h"
#include "record/sdk/session_fixture.h"

namespace gpurec::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::Pair;

constexpr auto kCoarse = GPUREC_VERBOSITY_COARSE;
constexpr auto kFine = GPUREC_VERBOSITY_FINE;

class Streams : public InSession {
 protected:
  void TearDown() override {
    list.reset();
    stream.reset();
    EXPECT_EQ(device.live_events, 0);
    InSession::TearDown();
  }

  void Open(gpurec_list_kind kind = GPUREC_LIST_DIRECT) {
    gpurec_stream* made = nullptr;
    ASSERT_EQ(gpurec_stream_create(&api, &options, &made), GPUREC_OK);
    stream.reset(made);
    list = MakeList(stream, kind);
  }

  void RecordZone(Duration work = 10us) {
    GPUREC_STREAM_ZONE(list.get(), kCoarse, "zone");
    device.Work(work);
  }

  // A graph of one zone round its work.
  void OpenGraph() {
    Open(GPUREC_LIST_GRAPH);
    GPUREC_STREAM_ZONE(list.get(), kCoarse, "zone");
    device.graph.push_back(nullptr);
  }

  gpurec_status Replay(Duration work) {
    const gpurec_status status = gpurec_list_prepare(list.get(), &device);
    device.Launch(work);
    EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
    return status;
  }

  Tables Finish() {
    gpurec_stream_collect(stream.get(), GPUREC_WAIT);
    return Stop();
  }

  static std::vector<int64_t> Microseconds(const Tables& tables) {
    std::vector<int64_t> lengths;
    for (const model::Zone& zone : tables.zones()) {
      if (!zone.start || !zone.end) continue;
      lengths.push_back(
          std::chrono::round<std::chrono::microseconds>(*zone.end - *zone.start).count());
    }
    return lengths;
  }

  FakeDevice device;
  gpurec_device api = device.Interface();
  gpurec_stream_options options{.size = sizeof(options), .name = "compute", .verbosity = kCoarse};
  Stream stream;
  List list;
};

TEST_F(Streams, TimeNestedZonesAndSkipThoseAboveTheirLevel) {
  Open();
  {
    GPUREC_STREAM_ZONE(list.get(), kCoarse, "outer");
    device.Work(5us);
    GPUREC_STREAM_ZONE(list.get(), kFine, "detail");
    std::string name = "made at run time";
    gpurec_site site = GPUREC_SITE(name.c_str(), "f", "kernel.cl", 12);
    const StreamZone dynamic(list.get(), kCoarse, site);
    name.assign(name.size(), '?');
    device.Work(20us);
  }
  EXPECT_EQ(device.records, 4);
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
  EXPECT_EQ(gpurec_stream_collect(stream.get(), GPUREC_POLL), GPUREC_NOT_READY);
  device.Run();
  EXPECT_EQ(gpurec_stream_collect(stream.get(), GPUREC_POLL), GPUREC_OK);

  const Tables tables = Stop();
  EXPECT_THAT(Outline(tables), ElementsAre("outer done", "made at run time<outer done"));
  EXPECT_THAT(Microseconds(tables), ElementsAre(25, 20));
  const model::Zone& zone = tables.zones()[1];
  EXPECT_EQ(std::tuple(zone.stream_name->text, zone.stream, zone.site.file->text, zone.site.line),
            std::tuple("compute", event::StreamId{7}, "kernel.cl", 12));
}

TEST_F(Streams, TouchNoEventWhenOffOrNotRecordingOrNull) {
  options.verbosity = GPUREC_VERBOSITY_OFF;
  Open();
  RecordZone();
  list.reset();
  RecordZone();
  EXPECT_EQ(gpurec_list_submit(gpurec_list_create(nullptr, GPUREC_LIST_DIRECT)), GPUREC_OK);
  EXPECT_THAT(Outline(Finish()), IsEmpty());
  options.verbosity = kFine;
  Open();
  RecordZone();
  EXPECT_EQ(device.live_events, 0);
}

TEST_F(Streams, CollectOneListByHandAndFreeListsSubmittedOrNot) {
  Open();
  RecordZone();
  gpurec_list_submit(list.get());
  list = MakeList(stream);
  RecordZone();
  list = MakeList(stream);
  RecordZone();
  EXPECT_EQ(gpurec_stream_destroy(stream.get()), GPUREC_ERROR_STATE);
  EXPECT_EQ(gpurec_list_collect(list.get(), GPUREC_WAIT), GPUREC_OK);
  gpurec_session_flush();
  EXPECT_THAT(Outline(SoFar()), ElementsAre("zone unfinished", "zone untimed", "zone done"));
  EXPECT_THAT(Outline(Finish()), ElementsAre("zone done", "zone untimed", "zone done"));
}

TEST_F(Streams, TakeNamesThatAreMadeAtRunTimeAndMakeNoneUnlessRecording) {
  int made = 0;
  const auto name = [&] { return "a name too long to be kept inline " + std::to_string(made++); };
  const auto record = [&] {
    GPUREC_STREAM_ZONE_NAMED(list.get(), kCoarse, name().c_str());
    GPUREC_STREAM_ZONE_BEGIN_NAMED(list.get(), kCoarse, name().c_str());
    GPUREC_STREAM_ZONE_END(list.get());
  };
  Open();
  record();
  record();
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
  EXPECT_THAT(Outline(Finish()), ElementsAre(EndsWith(" 0 done"), MatchesRegex(".* 1<.* 0 done"),
                                             EndsWith(" 2 done"), MatchesRegex(".* 3<.* 2 done")));
  record();
  EXPECT_EQ(made, 4);
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
}

TEST_F(Streams, ClearAListWithNoWaitAndUseItsEventsAgain) {
  options.max_events = 4;
  Open();
  RecordZone(1us);
  gpurec_list_submit(list.get());
  GPUREC_STREAM_ZONE_BEGIN(list.get(), kCoarse, "abandoned");
  EXPECT_EQ(gpurec_list_clear(list.get()), GPUREC_ERROR_UNBALANCED);
  GPUREC_STREAM_ZONE_END(list.get());
  device.on_wait = [] { ADD_FAILURE() << "it waited"; };
  EXPECT_EQ(gpurec_list_clear(list.get()), GPUREC_OK);
  EXPECT_EQ(gpurec_list_clear(nullptr), GPUREC_OK);
  device.on_wait = nullptr;
  RecordZone(3us);
  gpurec_list_submit(list.get());
  const Tables tables = Finish();
  EXPECT_THAT(Outline(tables), ElementsAre("zone done", "abandoned untimed", "zone done"));
  EXPECT_THAT(Microseconds(tables), ElementsAre(1, 3));
}

TEST_F(Streams, ClearAGraphsListForAnotherGraph) {
  OpenGraph();
  Replay(1us);
  EXPECT_EQ(gpurec_list_clear(list.get()), GPUREC_OK);
  device.graph.clear();
  const gpurec_place place{.size = sizeof(place), .graph = &device};
  void* node = nullptr;
  GPUREC_GRAPH_ZONE_BEGIN_NAMED(list.get(), kCoarse, std::string("next").c_str(), &place, &node);
  EXPECT_EQ(node, &device.graph.front());
  device.graph.push_back(nullptr);
  GPUREC_GRAPH_ZONE_END(list.get(), &place, &node);
  Replay(2us);
  const Tables tables = Finish();
  EXPECT_THAT(Outline(tables), ElementsAre("zone done", "next done"));
  EXPECT_THAT(Microseconds(tables), ElementsAre(1, 2));
}

TEST_F(Streams, PassOnWhatAnAdapterSaysOfItsFailureOnce) {
  gpurec_adapter_fail(GPUREC_ERROR_UNSUPPORTED, "no timers", nullptr);
  EXPECT_EQ(MakeStream(Sized<gpurec_device>(), "x"), nullptr);
  EXPECT_STREQ(gpurec_last_error(), "the device was not filled in: no timers");

  api.record_event = [](void* /*self*/, void* /*event*/) {
    return gpurec_adapter_fail(GPUREC_ERROR_DEVICE, "record failed", "code 7");
  };
  EXPECT_EQ(gpurec_device_check(&api, nullptr), GPUREC_ERROR_DEVICE);
  EXPECT_THAT(gpurec_last_error(), EndsWith("waited for: record failed (code 7)"));
  Open();
  RecordZone();
  EXPECT_THAT(gpurec_last_error(), EndsWith("counted as lost: record failed (code 7)"));
  device.failing = {"create"};
  RecordZone();
  EXPECT_THAT(gpurec_last_error(), EndsWith("counted as lost"));
}

TEST_F(Streams, DropAZoneWholePastTheCapAndReuseEvents) {
  options.max_events = 5;
  Open();
  for (int round = 0; round < 2; ++round) {
    GPUREC_STREAM_ZONE_BEGIN(list.get(), kCoarse, "outer");
    for (int count = 0; count < 3; ++count) RecordZone();
    GPUREC_STREAM_ZONE_END(list.get());
    gpurec_list_collect(list.get(), GPUREC_WAIT);
  }
  const Tables tables = Stop();
  EXPECT_THAT(Outline(tables),
              ElementsAre("outer done", "zone<outer done", "outer done", "zone<outer done"));
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("zones event_pool_full", 4)));
}

TEST_F(Streams, GiveBackTheEventsThatAListTookAheadWhenItIsSubmitted) {
  Open();
  for (int count = 0; count < 3; ++count) RecordZone();
  gpurec_list_collect(list.get(), GPUREC_WAIT);
  RecordZone();
  gpurec_list_submit(list.get());
  const auto made = device.live_events;
  const List first = std::exchange(list, MakeList(stream));
  for (int count = 0; count < 2; ++count) RecordZone();
  EXPECT_EQ(device.live_events, made);
}

TEST_F(Streams, TakeNoEventsAheadNearTheCap) {
  options.max_events = 4;
  Open();
  for (int count = 0; count < 2; ++count) RecordZone(1us);
  gpurec_list_collect(list.get(), GPUREC_WAIT);
  RecordZone(2us);
  const List first = std::exchange(list, MakeList(stream));
  RecordZone(3us);
  gpurec_list_submit(first.get());
  gpurec_list_submit(list.get());
  EXPECT_THAT(Microseconds(Finish()), ElementsAre(1, 1, 2, 3));
}

TEST_F(Streams, ReportUnbalancedUse) {
  Open();
  EXPECT_EQ(gpurec_stream_zone_end(list.get()), GPUREC_ERROR_UNBALANCED);
  for (int depth = 0; depth < 70; ++depth) GPUREC_STREAM_ZONE_BEGIN(list.get(), kCoarse, "deep");
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_ERROR_UNBALANCED);
  for (int depth = 0; depth < 70; ++depth) EXPECT_EQ(gpurec_stream_zone_end(list.get()), GPUREC_OK);
  EXPECT_EQ(gpurec_list_prepare(list.get(), &device), GPUREC_ERROR_ARGUMENT);
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
  const Tables tables = Finish();
  EXPECT_EQ(Microseconds(tables).size(), 64);
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("zones depth", 6)));
}

TEST_F(Streams, CountAZoneOnceForAnyFailingDeviceCallAndRecover) {
  Open();
  for (const char* name : {"create", "record", "query", "elapsed", "nothing"}) {
    device.failing = {name};
    RecordZone();
    gpurec_list_collect(list.get(), GPUREC_WAIT);
  }
  const Tables tables = Stop();
  EXPECT_THAT(Microseconds(tables), ElementsAre(10));
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("zones device_failed", 4)));
}

TEST_F(Streams, OwnTheirDeviceEvenIfItIsRefused) {
  api.elapsed_ns = nullptr;
  EXPECT_EQ(MakeStream(api, "x"), nullptr);
  EXPECT_TRUE(device.destroyed);
}

TEST_F(Streams, WorkWithNoIdleStream) {
  api.record_idle = nullptr;
  Open();
  RecordZone();
  gpurec_list_submit(list.get());
  EXPECT_THAT(Microseconds(Finish()), ElementsAre(10));
}

TEST_F(Streams, GoOnRecordingWhileAnotherThreadWaits) {
  Open();
  RecordZone();
  gpurec_list_submit(list.get());
  std::promise<void> waiting;
  std::promise<void> recorded;
  std::once_flag once;
  device.on_wait = [&] {
    std::call_once(once, [&] { waiting.set_value(), recorded.get_future().wait(); });
  };
  std::jthread collector([&] { gpurec_stream_collect(stream.get(), GPUREC_WAIT); });
  waiting.get_future().wait();
  RecordZone();
  EXPECT_EQ(gpurec_list_submit(list.get()), GPUREC_OK);
  EXPECT_EQ(gpurec_stream_collect(stream.get(), GPUREC_POLL), GPUREC_NOT_READY);
  recorded.set_value();
  collector.join();
  EXPECT_THAT(Microseconds(Finish()), ElementsAre(10, 10));
}

TEST_F(Streams, TakeAllTheirMemoryFromTheCallerAndSurviveItsEnd) {
  struct Heap {
    int64_t live_bytes = 0;
    bool exhausted = false;
  } heap;
  const gpurec_allocator allocator{
      .size = sizeof(allocator),
      .self = &heap,
      .allocate = [](void* self, size_t bytes, size_t /*alignment*/) -> void* {
        if (static_cast<Heap*>(self)->exhausted) return nullptr;
        static_cast<Heap*>(self)->live_bytes += static_cast<int64_t>(bytes);
        return ::operator new(bytes);
      },
      .free =
          [](void* self, void* pointer, size_t bytes) {
            static_cast<Heap*>(self)->live_bytes -= static_cast<int64_t>(bytes);
            ::operator delete(pointer);
          }};
  options.allocator = &allocator;
  Open();
  for (const bool exhausted : {false, true, false}) {
    heap.exhausted = exhausted;
    RecordZone();
    gpurec_list_submit(list.get());
  }
  const Tables tables = Finish();
  EXPECT_THAT(Microseconds(tables), ElementsAre(10, 10));
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("recorder out_of_memory", 1)));
  EXPECT_GT(heap.live_bytes, 0);
  list.reset();
  stream.reset();
  EXPECT_EQ(heap.live_bytes, 0);
}

TEST_F(Streams, GiveEveryReplayItsOwnTimes) {
  Open(GPUREC_LIST_GRAPH);
  const gpurec_place place{.size = sizeof(place), .graph = &device};
  void* first = nullptr;
  void* last = nullptr;
  GPUREC_GRAPH_ZONE_BEGIN(list.get(), kCoarse, "zone", &place, &first);
  GPUREC_GRAPH_ZONE_BEGIN(list.get(), kFine, "detail", &place, &last);
  EXPECT_EQ(last, nullptr);
  device.graph.push_back(nullptr);
  GPUREC_GRAPH_ZONE_END(list.get(), &place, &last);
  GPUREC_GRAPH_ZONE_END(list.get(), &place, &last);
  EXPECT_EQ(first, &device.graph.front());
  EXPECT_EQ(last, &device.graph.back());

  std::vector<int64_t> expected;
  for (int64_t us = 1; us <= 1000; ++us) {
    EXPECT_EQ(Replay(expected.emplace_back(us) * 1us), GPUREC_OK);
  }
  EXPECT_EQ(Microseconds(Finish()), expected);
}

TEST_F(Streams, CountAReplayThatOverwritesTheLastRatherThanGiveStaleTimes) {
  api.rebind_node = nullptr;
  OpenGraph();
  Replay(1us);
  device.Run();
  for (const auto work : {2us, 3us, 4us}) Replay(work);
  const Tables tables = Finish();
  EXPECT_THAT(Microseconds(tables), ElementsAre(1, 4));
  EXPECT_THAT(Losses(tables), ElementsAre(Pair("zones overwritten", 2)));
}

TEST_F(Streams, KeepEarlierReplaysWhenThePoolRunsOut) {
  options.max_events = 6;
  OpenGraph();
  for (const auto work : {1us, 2us}) EXPECT_EQ(Replay(work), GPUREC_OK);
  EXPECT_EQ(Replay(3us), GPUREC_DROPPED);
  device.Run();
  EXPECT_EQ(Replay(4us), GPUREC_OK);
  const Tables tables = Finish();
  EXPECT_THAT(Microseconds(tables), ElementsAre(1, 2, 4));
  EXPECT_EQ(tables.summary.lost, 1);
}

TEST_F(Streams, NeverTrustAnEventThatAGraphCouldNotBeMovedOff) {
  OpenGraph();
  Replay(1us);
  device.failing = {"rebind"};
  EXPECT_EQ(Replay(2us), GPUREC_ERROR_DEVICE);
  device.failing = {};
  Replay(3us);
  const Tables tables = Finish();
  EXPECT_THAT(Microseconds(tables), ElementsAre(3));
  EXPECT_EQ(tables.summary.lost, 2);
}

TEST_F(Streams, NeverTrustSuchAnEventThatAListHadTakenAhead) {
  OpenGraph();
  Replay(1us);
  const List direct = MakeList(stream);
  const auto record = [&](Duration work) {
    GPUREC_STREAM_ZONE(direct.get(), kCoarse, "direct");
    device.Work(work);
  };
  record(2us);
  gpurec_list_submit(direct.get());
  gpurec_stream_collect(stream.get(), GPUREC_WAIT);
  record(3us);
  device.failing = {"rebind"};
  Replay(10us);
  record(4us);
  Replay(10us);
  gpurec_list_submit(direct.get());
  EXPECT_THAT(Microseconds(Finish()), ElementsAre(1, 2, 3, 4));
}

TEST_F(Streams, CountEachReplayOfAZoneThatTheDeviceCouldNotPlace) {
  api.capture_event = nullptr;
  OpenGraph();
  EXPECT_THAT(gpurec_last_error(), HasSubstr("cannot put an event in a graph"));
  EXPECT_THAT((std::array{Replay(1us), Replay(2us)}), Each(GPUREC_ERROR_DEVICE));
  EXPECT_EQ(Finish().summary.lost, 2);
}

TEST(DeviceCheck, PassesAGoodDeviceAndNamesWhatABadOneBreaks) {
  const auto check = [](auto spoil) {
    FakeDevice device;
    device.eager = true;
    gpurec_device api = device.Interface();
    const gpurec_graph_api graphs = device.GraphApi();
    spoil(api);
    const std::string verdict =
        gpurec_device_check(&api, &graphs) == GPUREC_OK ? "ok" : gpurec_last_error();
    return device.live_events == 0 ? verdict : "leaked";
  };
  EXPECT_EQ(check([](gpurec_device& /*api*/) {}), "ok");
  EXPECT_THAT(check([](gpurec_device& api) {
                api.elapsed_ns = [](void*, void*, void*, int64_t* ns) {
                  return *ns = 20, GPUREC_OK;
                };
              }),
              HasSubstr("gives the nanoseconds"));
  EXPECT_THAT(check([](gpurec_device& api) {
                api.rebind_node = [](void*, void*, void*, void*) { return GPUREC_OK; };
              }),
              HasSubstr("elapsed_ns succeeds"));
}

}  // namespace
}  // namespace gpurec::testing
