#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "record/recorder/recorder.h"
#include "record/sources/cuda/cupti/buffers.h"
#include "record/sources/cuda/cupti/library.h"
#include "record/sources/cuda/cupti/relay.h"

namespace gpurec::cuda {

// CUPTI has one subscriber, one clock and one pair of buffer callbacks. This owns them, and serves
// two clients as if each were alone: our backend, and a profiler whose calls are sent here.
// Ownership: one to a process, never destroyed.
// Threads: any. Switches take a lock, and the callbacks of calls take none.
class Sharing {
 public:
  enum Client : uint8_t { kUs, kThem };

  // The first call makes it. All of CUPTI's callbacks come to `dispatch`, which must ask Diverts.
  // Throws Error if that call named another CUPTI.
  static Sharing& Of(const Cupti& cupti, const Clock& clock, CUpti_CallbackFunc dispatch);

  static Sharing& Get() { return *instance; }

  // False while each callback is ours and needs nothing more. Otherwise ask IsOurs, and Forward it.
  static bool Diverts() { return diverts.load(std::memory_order_relaxed); }

  // CUDA cannot be used after a fork, but a child may try. It gets nothing from us.
  static void NoteFork() { forked = diverts = true; }
  static bool IsForked() { return forked.load(std::memory_order_relaxed); }

  // CUPTI as each client is to call it. The other has these two functions as well.
  Cupti ViewFor(Client client) const;
  static CUptiResult CUPTIAPI EnableTheirDomain(uint32_t on, CUpti_SubscriberHandle subscriber,
                                                CUpti_CallbackDomain domain);
  static CUptiResult CUPTIAPI FinalizeTheirs();

  // From Arrive to Depart, CUPTI has our clock and writes into `buffers`. Both arguments must live
  // for ever. Throws Error.
  void Arrive(Buffers& buffers, recorder::Recorder& recorder);
  void Depart() { here_ = false; }

  // After Depart, once our last records have been read.
  void ReleaseClock() { on_our_clock_ = false; }

  bool IsOurs(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  void Forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

  // Whether work that is launched now gets a record that we have not asked for.
  bool TimesOnlyForThem() const;

  // Whether the other client has begun to collect through us, now or earlier.
  bool has_served() const { return has_served_; }

  // Ends the subscription that the other client made before its calls came here. False unless it
  // has shown us that handle since.
  bool EndTheirOwnSubscription();

  const Cupti& real() const { return real_; }

 private:
  static constexpr size_t kDomains = 16;
  static constexpr size_t kIdsInDomain = 2048;

  // Its address is the client's handle.
  struct Subscription {
    std::atomic<bool> open = false;
    std::atomic<CUpti_CallbackFunc> callback = nullptr;
    std::atomic<void*> argument = nullptr;
    std::array<std::array<std::atomic<bool>, kIdsInDomain>, kDomains> wants{};
  };

  Sharing(Cupti cupti, const Clock& clock, CUpti_CallbackFunc dispatch)
      : real_(std::move(cupti)), clock_(clock), dispatch_(dispatch) {}

  template <Client kClient, auto kMethod, auto kReal, class... Arguments>
  static CUptiResult CUPTIAPI Serve(Arguments... arguments);

  static uint64_t CUPTIAPI ReadClock();
  static void CUPTIAPI LendBuffer(uint8_t** memory, size_t* size, size_t* max_records);
  static void CUPTIAPI TakeBufferBack(CUcontext context, uint32_t stream, uint8_t* memory,
                                      size_t size, size_t filled);
  static CUptiResult CUPTIAPI NextRecordOfOurs(uint8_t* buffer, size_t size,
                                               CUpti_Activity** record);

  CUptiResult Subscribe(Client client, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                        void* argument);
  CUptiResult Unsubscribe(Client client, CUpti_SubscriberHandle handle);
  CUptiResult EnableCallback(Client client, uint32_t on, CUpti_SubscriberHandle handle,
                             CUpti_CallbackDomain domain, CUpti_CallbackId id);
  CUptiResult EnableActivity(Client client, CUpti_ActivityKind kind);
  CUptiResult DisableActivity(Client client, CUpti_ActivityKind kind);

  // These are the other client's only.
  CUptiResult RegisterClock(Client client, CUpti_TimestampCallbackFunc clock);
  CUptiResult RegisterBuffers(Client client, CUpti_BuffersCallbackRequestFunc request,
                              CUpti_BuffersCallbackCompleteFunc complete);
  CUptiResult SetAttribute(Client client, CUpti_ActivityAttribute attribute, size_t* size,
                           void* value);
  CUptiResult Flush(Client client, uint32_t flags);
  CUptiResult CountDropped(Client client, CUcontext context, uint32_t stream, size_t* dropped);

  CUpti_SubscriberHandle HandleOf(Client client);
  bool Wants(Client client, CUpti_CallbackDomain domain, CUpti_CallbackId id) const;
  CUptiResult SwitchCallback(Client client, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             bool on);
  CUptiResult SwitchKind(Client client, CUpti_ActivityKind kind, bool on);
  CUptiResult SwitchTheirKind(CUpti_ActivityKind kind, bool on);
  std::span<uint8_t> FindBuffer();
  void RestoreBuffersPerThread() const;
  void SetDiverts();
  void AwaitTheirRecords();

  static constinit inline Sharing* instance = nullptr;
  static constinit inline std::atomic<bool> diverts = true;
  static constinit inline std::atomic<bool> forked = false;

  const Cupti real_;
  const Clock& clock_;
  const CUpti_CallbackFunc dispatch_;
  Relay relay_{real_, clock_};
  std::atomic<Buffers*> buffers_ = nullptr;
  std::atomic<recorder::Recorder*> recorder_ = nullptr;
  std::atomic<bool> here_ = false;
  std::atomic<bool> on_our_clock_ = false;
  std::atomic<bool> has_served_ = false;

  std::mutex switches_;  // For changes to all below.
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::optional<CUpti_SubscriberHandle> their_own_handle_;
  std::array<Subscription, 2> subscriptions_;
  std::array<std::atomic<Kinds>, 2> kinds_{};
  std::atomic<Kinds> ever_ours_{};
};

}  // namespace gpurec::cuda
