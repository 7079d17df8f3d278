#include "record/sources/hsa/queues/kernels.h"

#include "record/sources/hsa/listing.h"

namespace gpurec::hsa {

void Kernels::OnFrozen(hsa_executable_t executable) {
  const auto get_info = next.core.hsa_executable_symbol_get_info_fn;
  const auto symbols =
      List<hsa_executable_symbol_t>(next.core.hsa_executable_iterate_symbols_fn, executable);
  const std::scoped_lock lock(mutex_);
  ++generation_;
  for (const hsa_executable_symbol_t symbol : symbols) {
    if (Ask<hsa_symbol_kind_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) ==
        HSA_SYMBOL_KIND_KERNEL) {
      kernels_[Ask<uint64_t>(get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)] = {
          executable, symbol};
    }
  }
}

void Kernels::BeforeDestroy(hsa_executable_t executable) {
  const std::scoped_lock lock(mutex_);
  ++generation_;
  std::erase_if(kernels_, [&](const auto& entry) {
    return entry.second.executable.handle == executable.handle;
  });
}

event::NameId Kernels::NameOf(uint64_t kernel_object) {
  constexpr std::string_view kDescriptorSuffix = ".kd";
  std::string name = "unknown kernel";
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = kernels_.find(kernel_object); found != kernels_.end()) {
      name = NameOfSymbol(found->second.symbol);
    }
  }
  if (name.ends_with(kDescriptorSuffix)) name.resize(name.size() - kDescriptorSuffix.size());
  return recorder_.Intern(name);
}

}  // namespace gpurec::hsa
