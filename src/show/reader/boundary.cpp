#include "show/reader/boundary.h"

#include <algorithm>
#include <array>

#include "analysis/summary/health.h"
#include "base/text.h"
#include "read/files/inputs.h"

namespace gpurec::reader {
namespace {

constinit thread_local const int* cancel_flag = nullptr;
constinit thread_local std::array<char, 8192> latest_error{};

gpurec_status Refuse(gpurec_status status, std::string_view text) noexcept {
  if (IsCancelled()) {
    status = GPUREC_ERROR_CANCELLED;
    text = "the reading was cancelled";
  }
  latest_error[text.copy(latest_error.data(), latest_error.size() - 1)] = '\0';
  return status;
}

}  // namespace

gpurec_status Answer(const std::function<void()>& work) noexcept {
  try {
    work();
    return GPUREC_OK;
  } catch (const c_abi::Failure& failure) {
    return Refuse(failure.status(), failure.what());
  } catch (const UsageError& error) {
    return Refuse(GPUREC_ERROR_ARGUMENT, error.what());
  } catch (const files::Unrelated& error) {
    return Refuse(GPUREC_ERROR_UNSUPPORTED, error.what());
  } catch (const Error& error) {
    return Refuse(GPUREC_ERROR_INPUT, error.what());
  } catch (const std::exception& error) {
    return Refuse(GPUREC_ERROR_SYSTEM, error.what());
  }
}

bool IsCancelled() noexcept {
  return cancel_flag != nullptr && __atomic_load_n(cancel_flag, __ATOMIC_RELAXED) != 0;
}

void HandOver(std::span<const std::byte> bytes, gpurec_bytes* out) {
  HandOver(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()), out);
}

void HandOver(std::string_view text, gpurec_bytes* out) {
  gpurec_bytes& bytes = Given(out);
  auto* copy = new char[text.size() + 1];
  copy[text.copy(copy, text.size())] = '\0';
  bytes = {.data = copy, .count = text.size()};
}

void HandOverCaveats(const model::Catalog& catalog, gpurec_bytes* out) {
  std::string lines;
  for (const std::string& line : analysis::Caveats(catalog)) lines += Printable(line) + '\n';
  HandOver(lines, out);
}

report::Input InputFrom(const gpurec_trace_options* options) {
  const gpurec_trace_options asked = Load(options);
  if (asked.path_count == 0) throw UsageError("name a trace, or a folder of them");
  report::Input input;
  for (const char* path : std::span(&Given(asked.paths), asked.path_count)) {
    input.paths().emplace_back(&Given(path));
  }
  input.narrowing() = {.from = OrEmpty(asked.from),
                       .to = OrEmpty(asked.to),
                       .steps = OrEmpty(asked.steps),
                       .ranks = OrEmpty(asked.rank),
                       .devices = OrEmpty(asked.device),
                       .name = OrEmpty(asked.name),
                       .step_zone = OrEmpty(asked.step_zone),
                       .comm = OrEmpty(asked.comm),
                       .align = (asked.flags & GPUREC_TRACE_ALIGN) != 0};
  input.Watch([](const char* /*activity*/) -> files::Progress {
    return [](uint64_t /*done*/, uint64_t /*all*/) {
      // No Error, which an importer would take for damage and go on.
      if (IsCancelled()) throw std::runtime_error("cancelled");
    };
  });
  return input;
}

report::SummaryRequest RequestFrom(const gpurec_print_options* given) {
  const gpurec_print_options options = Load(given);
  return {.json = (options.flags & GPUREC_PRINT_JSON) != 0,
          .limits = {.rows = options.top > 0 ? options.top : SIZE_MAX, .width = options.width},
          .by = OrEmpty(options.by),
          .libraries = (options.flags & GPUREC_PRINT_LIBRARIES) != 0,
          .shapes = (options.flags & GPUREC_PRINT_SHAPES) != 0,
          .idle = (options.flags & GPUREC_PRINT_IDLE) != 0,
          .critical = (options.flags & GPUREC_PRINT_CRITICAL) != 0};
}

}  // namespace gpurec::reader

const char* gpurec_reader_error() { return gpurec::reader::latest_error.data(); }

void gpurec_reader_watch(const int* flag) { gpurec::reader::cancel_flag = flag; }

void gpurec_bytes_free(gpurec_bytes* bytes) {
  if (bytes == nullptr) return;
  delete[] bytes->data;
  *bytes = {};
}
