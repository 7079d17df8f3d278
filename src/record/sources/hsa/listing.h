#pragma once

#include <hsa.h>

#include <new>
#include <tuple>
#include <vector>

namespace gpurec::hsa {

// All that one of the runtime's iterate functions visits. Some hold a lock while they do, so
// nothing is asked of an item until the list is whole. Throws std::bad_alloc.
template <class Item, class Iterate, class... Owner>
std::vector<Item> List(Iterate iterate, Owner... owner) {
  // The callbacks differ in what comes before the item, and all end with our pointer.
  const auto keep = [](auto... given) -> hsa_status_t {
    const std::tuple arguments{given...};
    try {
      static_cast<std::vector<Item>*>(std::get<void*>(arguments))
          ->push_back(std::get<Item>(arguments));
      return HSA_STATUS_SUCCESS;
    } catch (const std::bad_alloc&) {
      return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    }
  };
  std::vector<Item> items;
  if (iterate(owner..., keep, &items) == HSA_STATUS_ERROR_OUT_OF_RESOURCES) throw std::bad_alloc();
  return items;
}

}  // namespace gpurec::hsa
