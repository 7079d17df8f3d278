#pragma once

#include <array>
#include <cmath>
#include <deque>
#include <string>
#include <vector>

#include "analysis/timeline/busy.h"
#include "base/flat_map.h"
#include "base/hash.h"
#include "read/model/rows.h"

// Every stretch of a device's time is charged to an account, which says what took the time and
// where that came from. Reports are sums over accounts.
namespace gpurec::analysis {

enum class Charge : uint8_t {
  // Work.
  kKernel,
  kTransfer,

  // The part of that work which was avoidable, and held up the device.
  kSmallGrid,
  kPageable,

  // Idle, because the host launched late.
  kLaunching,  // A short gap between launches.
  kStepGap,    // A long one between steps.
  kHostGap,    // Any other.
  kAllocating,
  kInDriver,  // Loading code, building a graph, or any other slow call.
  kScratch,

  // Idle, because the host was blocked.
  kSync,
  kCopyCall,

  // Idle, although the next operation had been launched.
  kOtherStream,
  kQueued,

  kUnexplained,  // Idle, and the next operation's launch is not in the trace.
  kUntimed,      // Not idle: work may have run that has no times.
};

constexpr bool IsWork(Charge charge) { return charge <= Charge::kTransfer; }
constexpr bool IsIdle(Charge charge) {
  return charge >= Charge::kLaunching && charge != Charge::kUntimed;
}

struct AccountKey {
  const model::Name* name = nullptr;  // Of the work, the call that blocked, or the host's zone.
  const model::Path* stack = nullptr;
  const model::Path* zones = nullptr;
  Charge charge{};
  bool inherited = false;
  bool captured = false;
  bool in_graph = false;
  bool pageable = false;
  bool is_copy = false;

  bool has_origin() const { return stack != nullptr || zones != nullptr; }

  // The origin is that of the graph's replay, since its capture is not known.
  bool uncertain() const { return in_graph && !captured && has_origin(); }

  bool operator==(const AccountKey&) const = default;
};

struct Account : AccountKey {
  uint32_t index = 0;  // Dense, from 0.
  WorkClass work_class{};
  mutable const Account* derived = nullptr;  // What Accounts::Derive last gave for it.
};

// One Account for each distinct key.
// Ownership: owns the accounts, which never move.
class Accounts {
 public:
  // `comm_words` are in lower case.
  explicit Accounts(std::vector<std::string> comm_words) : comm_words_(std::move(comm_words)) {}

  const Account* Find(const AccountKey& key) {
    const Account*& recent = recent_[Hash()(key) >> (64 - kRecentBits)];
    if (recent == nullptr || *recent != key) [[unlikely]] {
      recent = Open(key);
    }
    return recent;
  }

  // The account for one that was opened elsewhere, which keeps its class.
  const Account* Adopt(const AccountKey& key, WorkClass work_class) {
    const Account* account = Open(key);
    accounts_[account->index].work_class = work_class;
    return account;
  }

  // The account with no name and no origin.
  const Account* Find(Charge charge) {
    const Account*& bare = bare_[static_cast<size_t>(charge)];
    if (bare == nullptr) [[unlikely]] {
      bare = Open({.charge = charge});
    }
    return bare;
  }

  // The account with the same name and origin, for another charge.
  const Account* Derive(const Account& account, Charge charge) {
    if (account.derived == nullptr || account.derived->charge != charge) [[unlikely]] {
      AccountKey key = account;
      key.charge = charge;
      account.derived = Find(key);
    }
    return account.derived;
  }

 private:
  static constexpr int kRecentBits = 13;

  struct Hash {
    uint64_t operator()(const AccountKey& key) const {
      const auto bits = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
      return ((bits(key.name) + static_cast<uint64_t>(key.charge)) * kGoldenRatio) ^
             (bits(key.stack) * 0xc2b2ae3d27d4eb4f) ^ (bits(key.zones) * 0x165667b19e3779f9);
    }
  };

  const Account* Open(const AccountKey& key);

  std::vector<std::string> comm_words_;
  std::deque<Account> accounts_;
  FlatMap<AccountKey, const Account*, Hash> by_key_;
  std::vector<const Account*> recent_{size_t{1} << kRecentBits};
  std::array<const Account*, static_cast<size_t>(Charge::kUntimed) + 1> bare_{};
};

// Saturates, as a damaged file must not make a time wrap.
inline Duration Scaled(Duration duration, double factor) {
  return Duration(std::llround(std::min(static_cast<double>(duration.count()) * factor, 0x1p62)));
}

// A dense number for a name that may be null.
inline size_t SlotOf(const model::Name* name) { return name != nullptr ? name->index + 1 : 0; }

// The same, for the name by which accounts of one charge are compared. Which kernel a launch was
// for says nothing of why it was late.
inline size_t SlotOfCause(const Account& account) {
  return account.charge != Charge::kLaunching ? SlotOf(account.name) : 0;
}

// What was charged to one account.
struct Entry {
  const Account* account = nullptr;
  uint64_t count = 0;
  Duration total{};
  Duration longest{};
  Time longest_start;

  void Add(const Entry& other) {
    count += other.count;
    Accumulate(total, other.total);
    if (other.longest > longest || count == other.count) {
      longest = other.longest;
      longest_start = other.longest_start;
    }
  }
};

// Idle time by its cause. The parts add up to the span less the busy and the untimed time.
struct IdleTimes {
  Duration host_late{};
  Duration host_blocked{};
  Duration other_stream{};
  Duration queued{};
  Duration unexplained{};

  Duration total() const { return host_late + host_blocked + other_stream + queued + unexplained; }
};

struct IdleCause {
  std::string_view word;
  Duration IdleTimes::* time;
};

constexpr auto kIdleCauses = std::to_array<IdleCause>({{"host_late", &IdleTimes::host_late},
                                                       {"host_blocked", &IdleTimes::host_blocked},
                                                       {"other_stream", &IdleTimes::other_stream},
                                                       {"queued", &IdleTimes::queued},
                                                       {"unexplained", &IdleTimes::unexplained}});

// All that was charged in some part of one device's time.
struct Statement {
  BusyTimes times;
  std::vector<Entry> entries;

  // The sum for one charge. Its account is the one with the largest total.
  Entry Sum(Charge charge) const;
  IdleTimes Idle() const;

  // Busy and idle together.
  Duration Length() const { return times.busy + Idle().total(); }
};

// Work of one name, or idle time of one cause, that took longer in one place than elsewhere.
struct Excess {
  const Account* account = nullptr;  // The largest of those with its name and charge.
  Duration time{};
};

// Compares with the mean of `count` places, which `others` covers. The largest comes first.
std::vector<Excess> ExcessOver(const Statement& one, const Statement& others, uint64_t count);

// A Statement in the making. Each operation takes time in proportion to the entries that it names.
class Ledger {
 public:
  void Post(const Account* account, Time start, Duration length) {
    EntryOf(account).Add({.count = 1, .total = length, .longest = length, .longest_start = start});
  }

  void Post(const Entry& entry) { EntryOf(entry.account).Add(entry); }
  void Add(const Statement& statement);
  void Clear();

  BusyTimes& times() { return statement_.times; }
  const Statement& statement() const { return statement_; }

 private:
  Entry& EntryOf(const Account* account) {
    std::vector<Entry>& entries = statement_.entries;
    if (account->index < places_.size()) [[likely]] {
      const uint32_t place = places_[account->index];
      if (place < entries.size() && entries[place].account == account) return entries[place];
    }
    return NewEntry(account);
  }

  [[gnu::noinline]] Entry& NewEntry(const Account* account);

  Statement statement_;
  std::vector<uint32_t> places_;  // In the entries, by account. Clear leaves stale ones behind.
};

}  // namespace gpurec::analysis
