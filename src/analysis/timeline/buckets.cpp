#include "analysis/timeline/buckets.h"

#include <map>

#include "analysis/order.h"

namespace gpurec::analysis {

const Account* Accounts::Open(const AccountKey& key) {
  const Account*& known = by_key_[key];
  if (known != nullptr) return known;
  Account& account = accounts_.emplace_back(Account{key, static_cast<uint32_t>(accounts_.size())});
  if (key.is_copy) account.work_class = WorkClass::kCopy;
  if (key.charge == Charge::kKernel && key.name != nullptr) {
    account.work_class = ClassOfKernel(key.name->text, comm_words_);
  }
  return known = &account;
}

Entry Statement::Sum(Charge charge) const {
  Entry sum;
  Duration largest = Duration::min();
  for (const Entry& entry : entries) {
    if (entry.account->charge != charge) continue;
    sum.Add(entry);
    if (entry.total > largest) {
      largest = entry.total;
      sum.account = entry.account;
    }
  }
  return sum;
}

IdleTimes Statement::Idle() const {
  IdleTimes idle;
  for (const Entry& entry : entries) {
    if (!IsIdle(entry.account->charge)) continue;
    switch (entry.account->charge) {
      case Charge::kSync:
      case Charge::kCopyCall: idle.host_blocked += entry.total; break;
      case Charge::kOtherStream: idle.other_stream += entry.total; break;
      case Charge::kQueued: idle.queued += entry.total; break;
      case Charge::kUnexplained: idle.unexplained += entry.total; break;
      default: idle.host_late += entry.total;
    }
  }
  return idle;
}

std::vector<Excess> ExcessOver(const Statement& one, const Statement& others, uint64_t count) {
  struct Sums {
    const Entry* largest = nullptr;
    double more = 0;
  };
  std::map<std::pair<Charge, size_t>, Sums> sums;
  const auto sums_for = [&](const Account& account) -> Sums& {
    return sums[{account.charge, SlotOfCause(account)}];
  };
  for (const Entry& entry : one.entries) {
    if (!IsWork(entry.account->charge) && !IsIdle(entry.account->charge)) continue;
    Sums& sum = sums_for(*entry.account);
    sum.more += static_cast<double>(entry.total.count());
    if (sum.largest == nullptr || entry.total > sum.largest->total) sum.largest = &entry;
  }
  for (const Entry& entry : others.entries) {
    sums_for(*entry.account).more -=
        static_cast<double>(entry.total.count()) / static_cast<double>(count);
  }
  std::vector<Excess> excess;
  for (const auto& [key, sum] : sums) {
    if (sum.largest == nullptr || sum.more < 1) continue;
    excess.push_back({sum.largest->account, Scaled(Duration(1), sum.more)});
  }
  SortLargestFirst(excess, &Excess::time);
  return excess;
}

void Ledger::Add(const Statement& statement) {
  statement_.times += statement.times;
  for (const Entry& entry : statement.entries) Post(entry);
}

Entry& Ledger::NewEntry(const Account* account) {
  if (account->index >= places_.size()) places_.resize(account->index + 1);
  places_[account->index] = static_cast<uint32_t>(statement_.entries.size());
  return statement_.entries.emplace_back(Entry{.account = account});
}

void Ledger::Clear() {
  statement_.times = {};
  statement_.entries.clear();
}

}  // namespace gpurec::analysis
