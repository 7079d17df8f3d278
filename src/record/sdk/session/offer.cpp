#include "record/sdk/session/offer.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <span>

namespace gpurec::sdk {
namespace {

// To add a variable, setenv may free the list that another thread's getenv is walking. This frees
// none, and has room to spare so that the next session need not make another.
void AddVariable(const std::string& name, const std::string& value) {
  constexpr size_t kSpare = 32;
  static auto* const texts = new std::set<std::string>();
  static auto* const lists = new std::vector<std::vector<char*>>();
  size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  if (lists->empty() || environ != lists->back().data() || count + 1 >= lists->back().size()) {
    std::copy_n(environ, count, lists->emplace_back(count + kSpare).begin());
  }
  const std::span list(lists->back());
  list[count + 1] = nullptr;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the environment's type is older than
  // const.
  auto* text = const_cast<char*>(texts->insert(name + "=" + value).first->c_str());
  __atomic_store_n(&list[count], text, __ATOMIC_RELEASE);
  __atomic_store_n(&environ, list.data(), __ATOMIC_RELEASE);
}

}  // namespace

Offer::Offer(const sources::Variables& variables) {
  for (const auto& [name, value] : variables) {
    Change& change = changes_.emplace_back(Change{.name = name});
    if (const char* before = std::getenv(name.c_str())) {
      change.before = before;
      setenv(name.c_str(), value.c_str(), /*replace=*/1);
    } else {
      AddVariable(name, value);
    }
    change.ours = std::getenv(name.c_str());
  }
}

Offer::~Offer() {
  for (const auto& [name, ours, before] : changes_) {
    if (std::getenv(name.c_str()) != ours) continue;
    before ? setenv(name.c_str(), before->c_str(), /*replace=*/1) : unsetenv(name.c_str());
  }
}

}  // namespace gpurec::sdk
