#include "record/counters/bundles.h"

#include <gtest/gtest.h>

namespace gpurec::counters {
namespace {

using Listing = std::vector<std::vector<std::string>>;

std::string BundleWord(uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// An entry for the host, and then one for each object.
std::string BundleOf(const std::vector<std::string>& objects) {
  constexpr size_t kHeaderBytes = 256;
  std::string header = "__CLANG_OFFLOAD_BUNDLE__" + BundleWord(objects.size() + 1);
  std::string contents;
  const auto add = [&](const std::string& target, const std::string& object) {
    header += BundleWord(kHeaderBytes + contents.size()) + BundleWord(object.size()) +
              BundleWord(target.size()) + target;
    contents += object;
  };
  add("host", "");
  for (const std::string& object : objects) add("gfx", object);
  header.resize(kHeaderBytes);
  return header + contents;
}

// From a copy of just that size, so that a sanitizer sees a read past its end.
std::pair<Listing, bool> ListBundles(std::string_view section) {
  const Bytes bytes(section.begin(), section.end());
  const Bundles bundles = Bundles::Read(bytes);
  Listing listing;
  for (const std::vector<ByteView>& objects : bundles.plain) {
    listing.emplace_back();
    for (const ByteView object : objects) listing.back().emplace_back(object.begin(), object.end());
  }
  return {listing, bundles.some_are_compressed};
}

TEST(Bundles, ListsTheObjectsOfEachAndTellsOfCompressedOnes) {
  const std::string first = BundleOf({"a", "CCOB"}) + std::string(9, '\0');
  const Listing listing{{"a", "CCOB"}, {"c"}};
  EXPECT_EQ(ListBundles(first + BundleOf({"c"})), std::pair(listing, false));
  EXPECT_EQ(ListBundles(first + "CCOB..." + BundleOf({"c"})), std::pair(listing, true));
}

TEST(Bundles, LeavesOutOneThatIsCutShort) {
  const std::string whole = BundleOf({"a", "bb"});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_EQ(ListBundles(whole.substr(0, size)).first, Listing()) << size;
  }
}

TEST(Bundles, FindsTheOneAfterAnAbsurdNumber) {
  // The count, the length of the host's name, and the object's offset, size and length of name.
  for (const size_t at : {24U, 48U, 60U, 68U, 76U}) {
    const std::string damaged = BundleOf({"a"}).replace(at, 8, BundleWord(UINT64_MAX));
    EXPECT_EQ(ListBundles(damaged + BundleOf({"b"})).first, Listing{{"b"}}) << at;
  }
}

}  // namespace
}  // namespace gpurec::counters
