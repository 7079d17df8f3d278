#include "record/collector/collector.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "base/error.h"
#include "record/collector/orphans.h"
#include "record/collector/recovery.h"
#include "record/ring/writer.h"
#include "support/harness.h"

namespace gpurec::collector {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr auto kEverything = Collector::Flush::kEverything;
constexpr uint64_t kTinySegments = 1;

struct Death : std::exception {};

// Fails at the append that `countdown` reaches, having stored a share of it.
class FailingSink final : public Sink {
 public:
  FailingSink(const File& file, int countdown, double share)
      : file_(file), sink_(file, file.Size()), countdown_(countdown), share_(share) {}

  void Append(ByteView bytes, uint64_t dropped) override {
    if (countdown_-- != 0) {
      sink_.Append(bytes, dropped);
      return;
    }
    file_.WriteAt(file_.Size(),
                  bytes.first(static_cast<size_t>(share_ * static_cast<double>(bytes.size()))));
    throw Death();
  }

 private:
  const File& file_;
  FileSink sink_;
  int countdown_;
  double share_;
};

// A run with one process, which this thread plays.
class Scene {
 public:
  Scene() {
    FileSink sink(trace, 0);
    Collector collector(directory, sink);
    collector.log().Start("test");
    collector.Poll(kEverything);
    EXPECT_TRUE(ring::RingWriter(ring(), ring::Family::kDefinitions, 0)
                    .Append(event::Name{.id = kName, .text = "k"}));
  }

  // Launches kernels, and reports them all but the last, which the next call reports.
  void Work(int kernels) {
    for (int count = 0; count < kernels; ++count) {
      event::Kernel kernel;
      kernel.launch = event::LaunchId{launched_};
      kernel.name = kName;
      kernel.start = kernel.end = TimeFromNs(static_cast<int64_t>(launched_));
      kernel.state = event::OpState::kDone;
      const event::Launch launch{
          .time = kernel.start, .id = event::LaunchId{launched_ + 1}, .name = kName};
      while (launched_ > 0 && !process_->ops.Append(kernel)) std::this_thread::yield();
      while (!process_->calls.Open<event::CallEnd>(launch)) std::this_thread::yield();
      process_->calls.Close(event::CallEnd{.time = launch.time});
      ++launched_;
    }
  }

  void Kill() { process_.reset(); }
  const ring::Ring& ring() const { return process_->mapped.ring; }

  // Every launch is there once, joined to its result.
  void ExpectAllOnce() const {
    const testing::Tables tables = testing::ReadPath(trace.path());
    const auto count = static_cast<int>(launched_);
    EXPECT_THAT(tables.Tally(), ElementsAre(Pair("k done", count - 1), Pair("k unfinished", 1)));
    std::set<model::Id> calls;
    for (const model::GpuOp& op : tables.ops()) calls.insert(op.call);
    EXPECT_EQ(calls.size(), launched_);
    EXPECT_EQ(tables.calls().size(), launched_);
    EXPECT_EQ(tables.catalog.runs[0].damaged_bytes, 0);
  }

  bool RingsAreGone() const { return access(directory.path().c_str(), F_OK) != 0; }

  testing::TemporaryFolder folder;
  File trace = File::Open(folder.path() + "/trace", O_RDWR | O_CREAT, 0600);
  ring::RingDirectory directory = ring::RingDirectory::Create(folder.path(), Clock(), kMiB, trace);

 private:
  static constexpr event::NameId kName{1};

  struct Process {
    ring::MappedRing mapped;
    ring::RingWriter calls{mapped.ring, ring::Family::kCalls, 1};
    ring::RingWriter ops{mapped.ring, ring::Family::kOps, 2};
  };

  std::unique_ptr<Process> process_{new Process{directory.CreateRing()}};
  uint64_t launched_ = 0;
};

// False if the collector lived to the end.
bool DiesAt(int append, double share) {
  SCOPED_TRACE("append " + std::to_string(append) + ", share " + std::to_string(share));
  Scene scene;
  bool died = false;
  try {
    ResumePoint point = FindResumePoint(scene.trace);
    FailingSink sink(scene.trace, append, share);
    Collector collector(scene.directory, sink, std::move(point), kTinySegments);
    for (int round = 0; round < 6; ++round) {
      scene.Work(1500);
      collector.Poll(kEverything);
    }
    scene.Kill();
    collector.Poll(kEverything);
    collector.Finish();
  } catch (const Death&) {
    died = true;
  }
  scene.Kill();
  scene.ExpectAllOnce();
  EXPECT_TRUE(scene.RingsAreGone());
  scene.ExpectAllOnce();
  return died;
}

TEST(Collector, MayDieBeforeDuringOrAfterAnyWrite) {
  int append = 0;
  for (; DiesAt(append, 0); ++append) {
    DiesAt(append, 0.5);
    DiesAt(append, 1);
  }
  EXPECT_GT(append, 10);
}

TEST(Collector, OffersAFailedWriteAgain) {
  class FullDisk final : public Sink {
   public:
    explicit FullDisk(const File& file) : sink_(file, file.Size()) {}
    void Append(ByteView bytes, uint64_t dropped) override {
      if (++appends_ % 3 != 0) throw SystemError("write", ENOSPC);
      sink_.Append(bytes, dropped);
    }

   private:
    FileSink sink_;
    int appends_ = 0;
  };

  Scene scene;
  FullDisk sink(scene.trace);
  Collector collector(scene.directory, sink, FindResumePoint(scene.trace), kTinySegments);
  int failures = 0;
  for (int round = 0; round < 60 || collector.live_processes() > 0; ++round) {
    round < 60 ? scene.Work(100) : scene.Kill();
    try {
      collector.Poll(kEverything);
    } catch (const SystemError&) {
      ++failures;
    }
  }
  EXPECT_GT(failures, 30);
  scene.ExpectAllOnce();
}

TEST(Collector, KeepsUpWithAWriterOnAnotherThread) {
  Scene scene;
  FileSink sink(scene.trace, scene.trace.Size());
  Collector collector(scene.directory, sink, FindResumePoint(scene.trace), kTinySegments);
  {
    const std::jthread program([&] {
      scene.Work(50'000);
      scene.Kill();
    });
    while (scene.directory.ListRings().size() == 1) {
      collector.Poll(Collector::Flush::kWhenDue);
      std::this_thread::yield();
    }
  }
  collector.Finish();
  scene.ExpectAllOnce();
}

TEST(Collector, FindsANewRingAtItsNextPoll) {
  const Scene scene;
  FileSink sink(scene.trace, scene.trace.Size());
  Collector collector(scene.directory, sink, FindResumePoint(scene.trace));
  collector.Poll(Collector::Flush::kWhenDue);
  const ring::MappedRing second = scene.directory.CreateRing();
  collector.Poll(Collector::Flush::kWhenDue);
  EXPECT_EQ(collector.live_processes(), 2);
}

TEST(Collector, LeavesALiveRunsRingsToReadersWhoMergeThemOnce) {
  Scene scene;
  const std::optional<File> lock = scene.directory.TryLock();
  FailingSink sink(scene.trace, 0, 1);
  Collector collector(scene.directory, sink, FindResumePoint(scene.trace));
  scene.Work(1000);
  scene.ExpectAllOnce();
  EXPECT_THROW(collector.Poll(kEverything), Death);  // Stored, and not released.
  scene.Work(1000);
  const uint64_t size = scene.trace.Size();
  scene.ExpectAllOnce();
  EXPECT_EQ(scene.trace.Size(), size);
}

TEST(Collector, CountsADamagedBlockAndReadsTheRest) {
  Scene scene;
  scene.Work(1000);
  scene.ring().blocks[2].records[4] = 0xff;
  scene.Kill();
  const testing::Tables tables = testing::ReadPath(scene.trace.path());
  ASSERT_EQ(tables.catalog.losses.size(), 1);
  EXPECT_EQ(tables.catalog.losses[0].kind, event::LossKind::kRingDamaged);
  EXPECT_GT(tables.summary.kernels.at(0).count, 800);
}

TEST(Collector, SaysWhenARingIsNotOne) {
  Scene scene;
  scene.ring().header->magic = 0;
  scene.Kill();
  EXPECT_THAT(testing::ReadPath(scene.trace.path()).summary.why_empty, HasSubstr("is not a ring"));
}

TEST(Recovery, LeavesRingsWhoseTraceWasReplaced) {
  Scene scene;
  scene.directory.manifest().program_pid = getpid();
  scene.Work(10);
  scene.Kill();
  const Bytes own = testing::BytesOf(scene.trace);
  const Bytes other = testing::TraceBuilder().bytes();
  scene.trace.Truncate(0);
  scene.trace.WriteAt(0, other);
  EXPECT_THAT(RecoverOrphans(scene.folder.path()), ElementsAre(scene.directory.path()));
  EXPECT_EQ(testing::BytesOf(scene.trace), other);

  scene.trace.Truncate(0);
  scene.trace.WriteAt(0, own);
  EXPECT_THAT(RecoverOrphans(scene.folder.path()), IsEmpty());
  EXPECT_TRUE(scene.RingsAreGone());
  scene.ExpectAllOnce();
}

TEST(Rings, ArePrivateToTheUser) {
  const Scene scene;
  EXPECT_EQ(File::Open(scene.directory.path(), O_RDONLY).Status().st_mode & 0777, 0700);
  EXPECT_EQ(scene.directory.OpenRing(1).Status().st_mode & 0777, 0600);
}

TEST(LiveAllocations, ForgetTheSmallestAndCountThoseThatAreNotFreedSince) {
  constexpr uint64_t kFirst = 10;
  LiveAllocations live;
  for (uint64_t id = kFirst; id <= kFirst + LiveAllocations::kMaxCount; ++id) {
    live.Add({.id = event::AllocationId{id}, .bytes = id == kFirst ? kMiB : 1});
  }
  const uint64_t omitted = live.omitted();
  const std::vector<event::Alloc> kept = live.Sorted();
  EXPECT_EQ(kept.front().bytes, kMiB);
  EXPECT_EQ(kept.size() + omitted, LiveAllocations::kMaxCount + 1);
  for (const uint64_t id : {kFirst - 1, kFirst, kFirst + 1}) live.Remove(event::AllocationId{id});
  EXPECT_EQ(live.omitted(), omitted - 1);
}

TEST(RunLog, KeepsEverFewerSamplesBesideAWindowThatIsIdle) {
  const Scene scene;
  scene.directory.manifest().settings.keep_time = std::chrono::seconds(1);
  FileSink sink(scene.trace, scene.trace.Size());
  Collector collector(scene.directory, sink, FindResumePoint(scene.trace));
  const Time start = scene.directory.manifest().clock.Now();
  for (int second = 0; second < 24 * 3600; ++second) {
    collector.log().Sampled({.uuid = "gpu"}, {.time = start + std::chrono::seconds(second)});
  }
  collector.Poll(kEverything);
  const size_t kept = testing::ReadPath(scene.trace.path()).rows<model::DeviceSample>().size();
  EXPECT_TRUE(kept > 20 && kept < 50) << kept;
}

}  // namespace
}  // namespace gpurec::collector
