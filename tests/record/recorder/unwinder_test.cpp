#include "record/recorder/origins/unwinder.h"

#include <alloca.h>
#include <gmock/gmock.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>
#include <thread>

namespace gpurec::recorder {
namespace {

using Calls = std::vector<uintptr_t>;

// Each without its first frame, in which the two calls differ.
struct Walks {
  std::optional<Calls> quick;
  Calls full;
};

Walks WalkBothWays(const LoadedObject* stop = nullptr) {
  thread_local Unwinder unwinder;
  std::array<uintptr_t, 200> calls{};
  const auto first = [&](size_t count) { return Calls(calls.data() + 1, calls.data() + count); };
  Walks walks{.full = first(Unwinder::WalkFully(calls, stop))};
  if (const auto count = unwinder.WalkQuickly(calls, stop, 0)) walks.quick = first(*count);
  return walks;
}

TEST(Memo, KeepsEveryKeyAsItGrows) {
  Memo<uint64_t> memo;
  int made = 0;
  for (int round = 0; round < 2; ++round) {
    for (uint64_t value = 1; value <= 500; ++value) {
      const auto make = [&] {
        ++made;
        return value;
      };
      EXPECT_EQ(memo.Find(Mix(0, value), make), value);
    }
  }
  EXPECT_EQ(made, 500);
}

#ifdef __x86_64__

void ExpectAgreement() {
  const Walks walks = WalkBothWays();
  EXPECT_GE(walks.full.size(), 3);
  EXPECT_EQ(walks.quick, walks.full);
}

// The C library's frames are optimized, and use the frame pointer's register for other things.
void ExpectAgreementUnderASort() {
  std::array<int, 9> values{};
  std::qsort(values.data(), values.size(), sizeof(int), [](const void* /*a*/, const void* /*b*/) {
    ExpectAgreement();
    return 0;
  });
}

TEST(Unwinder, AgreesWithTheRuntimeOnEveryThread) {
  ExpectAgreementUnderASort();
  std::thread(ExpectAgreementUnderASort).join();
}

TEST(Unwinder, FollowsAFrameWhoseSizeChanges) {
  const auto with_room = [](size_t bytes) {
    asm volatile("" : : "r"(alloca(bytes)) : "memory");
    ExpectAgreementUnderASort();
  };
  for (const size_t bytes : {16UL, 4096UL, 48UL, 100'000UL}) with_room(bytes);
}

TEST(Unwinder, StopsAtALibrary) {
  std::thread([] {
    const auto library = LoadedObject::Holding(WalkBothWays().full.back());
    ASSERT_TRUE(library.has_value());
    const Walks walks = WalkBothWays(library ? &*library : nullptr);
    EXPECT_LT(walks.full.size(), WalkBothWays().full.size());
    EXPECT_EQ(walks.quick, walks.full);
  }).join();
}

#endif

TEST(Unwinder, LeavesASignalsFrameToTheRuntime) {
  static Walks walks;
  const size_t outside = WalkBothWays().full.size();
  const auto before = std::signal(SIGUSR1, [](int /*signal*/) { walks = WalkBothWays(); });
  std::raise(SIGUSR1);
  std::signal(SIGUSR1, before);
  EXPECT_GT(walks.full.size(), outside);
  // A sanitizer may put the handler off, and call it from plain frames.
  EXPECT_EQ(walks.quick.value_or(walks.full), walks.full);
}

TEST(Unwinder, ReadsNoStackButTheThreadsOwn) {
  static Walks walks;
  std::vector<char> stack(size_t{1} << 18);
  ucontext_t thread;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  fiber.uc_link = &thread;
  makecontext(&fiber, [] { walks = WalkBothWays(); }, 0);
  swapcontext(&thread, &fiber);
  EXPECT_FALSE(walks.full.empty());
  EXPECT_EQ(walks.quick, std::nullopt);
}

}  // namespace
}  // namespace gpurec::recorder
