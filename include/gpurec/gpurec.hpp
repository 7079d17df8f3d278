// The gpurec SDK for C++11 and later: gpurec.h, with scopes that end themselves and handles that
// own.
#ifndef GPUREC_GPUREC_HPP
#define GPUREC_GPUREC_HPP

#include <memory>

#include "gpurec/gpurec.h"

namespace gpurec {

// A zone on the host, to the end of the scope.
class Zone {
 public:
  explicit Zone(gpurec_site& site)
      : zone_(gpurec_recording() != 0 ? gpurec_zone_begin(&site) : 0) {}
  Zone(const char* name, const char* function, const char* file, uint32_t line) {
    gpurec_site site = GPUREC_SITE(name, function, file, line);
    if (gpurec_recording() != 0) zone_ = gpurec_zone_begin(&site);
  }
  Zone(const Zone&) = delete;
  Zone& operator=(const Zone&) = delete;
  ~Zone() {
    if (zone_ != 0) gpurec_zone_end(zone_);
  }

  void Request(const char* id) const {
    if (zone_ != 0) gpurec_zone_request(zone_, id);
  }

 private:
  gpurec_zone zone_ = 0;
};

// A zone on a stream, or in a capture, to the end of the scope.
class StreamZone {
 public:
  StreamZone(gpurec_list* list, gpurec_verbosity verbosity, gpurec_site& site) : list_(list) {
    gpurec_stream_zone_begin(list, verbosity, &site);
  }
  StreamZone(gpurec_list* list, gpurec_verbosity verbosity, const char* name, const char* function,
             const char* file, uint32_t line)
      : list_(list) {
    gpurec_site site = GPUREC_SITE(name, function, file, line);
    gpurec_stream_zone_begin(list, verbosity, &site);
  }
  StreamZone(const StreamZone&) = delete;
  StreamZone& operator=(const StreamZone&) = delete;
  ~StreamZone() { gpurec_stream_zone_end(list_); }

 private:
  gpurec_list* list_;
};

struct Destroy {
  void operator()(gpurec_stream* stream) const { gpurec_stream_destroy(stream); }
  void operator()(gpurec_list* list) const { gpurec_list_destroy(list); }
  void operator()(gpurec_buffer* buffer) const { gpurec_buffer_destroy(buffer); }
};

using Stream = std::unique_ptr<gpurec_stream, Destroy>;
using List = std::unique_ptr<gpurec_list, Destroy>;
using Buffer = std::unique_ptr<gpurec_buffer, Destroy>;

// A zeroed struct of the C API, with its size.
template <class Struct>
Struct Sized() {
  Struct value{};
  value.size = sizeof(value);
  return value;
}

// Null on failure, and then all that is done with it does nothing.
inline Stream MakeStream(const gpurec_device& device, const char* name,
                         gpurec_verbosity verbosity = GPUREC_VERBOSITY_FINE) {
  auto options = Sized<gpurec_stream_options>();
  options.name = name;
  options.verbosity = verbosity;
  gpurec_stream* stream = nullptr;
  gpurec_stream_create(&device, &options, &stream);
  return Stream(stream);
}

inline List MakeList(const Stream& stream, gpurec_list_kind kind = GPUREC_LIST_DIRECT) {
  return List(gpurec_list_create(stream.get(), kind));
}

}  // namespace gpurec

#ifdef GPUREC_DISABLE

#define GPUREC_ZONE(name) static_cast<void>(0)
#define GPUREC_ZONE_NAMED(text) GPUREC_UNEVALUATED(text)
#define GPUREC_REQUEST(name, id) GPUREC_UNEVALUATED(id)
#define GPUREC_STREAM_ZONE(list, verbosity, name) GPUREC_STREAM_ZONE_BEGIN(list, verbosity, name)
#define GPUREC_STREAM_ZONE_NAMED(list, verbosity, text) \
  GPUREC_STREAM_ZONE_BEGIN_NAMED(list, verbosity, text)

#else

#define GPUREC_PASTE_NOW(a, b) a##b
#define GPUREC_PASTE(a, b) GPUREC_PASTE_NOW(a, b)
#define GPUREC_SITE_N(n) GPUREC_PASTE(gpurec_site_, n)
#define GPUREC_SCOPE_N(n) GPUREC_PASTE(gpurec_scope_, n)

#define GPUREC_ZONE_N(n, name)                \
  GPUREC_STATIC_SITE(GPUREC_SITE_N(n), name); \
  const ::gpurec::Zone GPUREC_SCOPE_N(n)(GPUREC_SITE_N(n))
#define GPUREC_REQUEST_N(n, name, id) \
  GPUREC_ZONE_N(n, name);             \
  if (gpurec_recording() != 0) GPUREC_SCOPE_N(n).Request(id)
#define GPUREC_STREAM_ZONE_N(n, list, verbosity, name) \
  GPUREC_STATIC_SITE(GPUREC_SITE_N(n), name);          \
  const ::gpurec::StreamZone GPUREC_SCOPE_N(n)(list, verbosity, GPUREC_SITE_N(n))

// `name` is a constant. `text` is any C string, and is evaluated only while recording.
#define GPUREC_ZONE(name) GPUREC_ZONE_N(__COUNTER__, name)
#define GPUREC_ZONE_NAMED(text) \
  const ::gpurec::Zone GPUREC_SCOPE_N(__COUNTER__)(GPUREC_TEXT_HERE(text))
#define GPUREC_STREAM_ZONE(list, verbosity, name) \
  GPUREC_STREAM_ZONE_N(__COUNTER__, list, verbosity, name)
#define GPUREC_STREAM_ZONE_NAMED(list, verbosity, text) \
  const ::gpurec::StreamZone GPUREC_SCOPE_N(__COUNTER__)(list, verbosity, GPUREC_TEXT_HERE(text))

// A zone that works for one request. `id` is a C string, and is evaluated only while recording.
#define GPUREC_REQUEST(name, id) GPUREC_REQUEST_N(__COUNTER__, name, id)

#endif
#endif
