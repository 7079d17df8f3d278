// The C ABI of streams and their lists.

#include "record/sdk/streams/zone_list.h"

using namespace gpurec::sdk;

// NOLINTBEGIN(readability-identifier-naming): the C ABI names these.
struct gpurec_stream : Stream {
  gpurec_stream(OwnedDevice owned, const gpurec_stream_options& options, const HostMemory& host)
      : Stream(std::move(owned), options, host) {}
};
struct gpurec_list : ZoneList {
  using ZoneList::ZoneList;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using Allocator = std::pmr::polymorphic_allocator<>;

constexpr gpurec_place kOnTheStream{};

// Has `add(place, &node)` do the work. A place that cannot be read must not leave a begin or an end
// out, so it stands for the capture. `*node` is written last, since the place may point to it.
template <class Add>
gpurec_status AddAt(const gpurec_list* list, const gpurec_place* place, void** node,
                    Add add) noexcept {
  gpurec_place copy{};
  if (place != nullptr) std::memcpy(&copy, place, std::min(place->size, sizeof(copy)));
  void* added = nullptr;
  const gpurec_status status = list != nullptr ? add(copy, &added) : GPUREC_OK;
  if (node != nullptr) *node = added;
  return status;
}

}  // namespace

gpurec_status gpurec_stream_create(const gpurec_device* device,
                                   const gpurec_stream_options* options, gpurec_stream** stream) {
  if (stream != nullptr) *stream = nullptr;
  return Catching([&] {
    OwnedDevice owned(Load(device));  // NOLINT(misc-const-correctness): it is moved from.
    if (stream == nullptr) return Fail(GPUREC_ERROR_ARGUMENT, "`stream` is null");
    if (owned.api.create_event == nullptr && owned.api.self == nullptr) {
      return FailForDevice(GPUREC_ERROR_ARGUMENT, "the device was not filled in");
    }
    ForgetDeviceFailure();
    if (!IsComplete(owned.api)) {
      return Fail(GPUREC_ERROR_ARGUMENT, "the device lacks a function that is required");
    }
    const gpurec_stream_options given = Load(options);
    HostMemory memory(given.allocator != nullptr ? Load(given.allocator) : gpurec_allocator{});
    *stream = Allocator(&memory).new_object<gpurec_stream>(std::move(owned), given, memory);
    return GPUREC_OK;
  });
}

gpurec_status gpurec_stream_destroy(gpurec_stream* stream) {
  if (stream == nullptr) return GPUREC_OK;
  if (stream->has_lists()) return Fail(GPUREC_ERROR_STATE, "destroy the stream's lists first");
  HostMemory memory = stream->memory();
  Allocator(&memory).delete_object(stream);
  return GPUREC_OK;
}

uint32_t gpurec_stream_number(gpurec_stream* stream) {
  return stream != nullptr ? static_cast<uint32_t>(stream->identity().Get().stream) : 0;
}

gpurec_status gpurec_stream_collect(gpurec_stream* stream, gpurec_wait wait) {
  return stream != nullptr ? stream->Collect(0, wait, /*owner=*/false) : GPUREC_OK;
}

gpurec_list* gpurec_list_create(gpurec_stream* stream, gpurec_list_kind kind) {
  gpurec_list* list = nullptr;
  Catching([&] {
    if (stream != nullptr) {
      list = Allocator(&stream->memory()).new_object<gpurec_list>(*stream, kind);
    }
    return GPUREC_OK;
  });
  return list;
}

void gpurec_list_destroy(gpurec_list* list) {
  if (list != nullptr) Allocator(&list->stream().memory()).delete_object(list);
}

// The driver's code runs before each of these two and leaves ours cold, so each is one piece.
[[gnu::flatten]] gpurec_status gpurec_stream_zone_begin(gpurec_list* list,
                                                        gpurec_verbosity verbosity,
                                                        gpurec_site* site) {
  return list != nullptr ? list->Begin(verbosity, site, kOnTheStream, nullptr) : GPUREC_OK;
}

[[gnu::flatten]] gpurec_status gpurec_stream_zone_end(gpurec_list* list) {
  return list != nullptr ? list->End(kOnTheStream, nullptr) : GPUREC_OK;
}

gpurec_status gpurec_graph_zone_begin(gpurec_list* list, gpurec_verbosity verbosity,
                                      gpurec_site* site, const gpurec_place* place, void** node) {
  return AddAt(list, place, node, [&](const gpurec_place& where, void** added) {
    return list->Begin(verbosity, site, where, added);
  });
}

gpurec_status gpurec_graph_zone_end(gpurec_list* list, const gpurec_place* place, void** node) {
  return AddAt(list, place, node,
               [&](const gpurec_place& where, void** added) { return list->End(where, added); });
}

gpurec_status gpurec_list_prepare(gpurec_list* list, void* executable) {
  return Catching([&] { return list != nullptr ? list->Prepare(executable) : GPUREC_OK; });
}

gpurec_status gpurec_list_submit(gpurec_list* list) {
  return Catching([&] { return list != nullptr ? list->Submit() : GPUREC_OK; });
}

gpurec_status gpurec_list_clear(gpurec_list* list) {
  return Catching([&] { return list != nullptr ? list->Clear() : GPUREC_OK; });
}

gpurec_status gpurec_list_collect(gpurec_list* list, gpurec_wait wait) {
  return Catching([&] { return list != nullptr ? list->Collect(wait) : GPUREC_OK; });
}
