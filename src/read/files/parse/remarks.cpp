#include "read/files/parse/remarks.h"

#include <algorithm>

namespace gpurec::imports {

void Remarks::Add(const Remarks& others) {
  for (const Remark& remark : others.all_) Find(remark.harm, remark.text).count += remark.count;
}

bool Remarks::damaged() const {
  return std::ranges::find(all_, Harm::kDamaged, &Remark::harm) != all_.end();
}

Remarks::Remark& Remarks::Find(Harm harm, std::string_view text) {
  const auto found = std::ranges::find(all_, text, &Remark::text);
  return found != all_.end() ? *found : all_.emplace_back(Remark{harm, std::string(text)});
}

}  // namespace gpurec::imports
