#include "recorder/torch_operators.h"

#include <memory>
#include <vector>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "recorder/guest.h"
#include "recorder/process_recorder.h"

namespace gpurec::recorder {
namespace {

using event::SiteKind;

struct Operation;  // An at::RecordFunction.
using Shapes = std::vector<std::vector<int64_t>>;

using Scopes = std::array<bool, 10>;
constexpr Scopes kOperators{true, true};  // Forward and backward.
constexpr Scopes kUserScopes{false, false, false, false, false, false, false, true};

// An at::RecordFunctionCallback. No name pins this layout, so the version is checked.
struct Callback {
  std::unique_ptr<char> (*start)(const Operation&);
  void (*end)(const Operation&, void* context);
  double probability = 1;
  Scopes scopes{};
  bool needs_inputs = false;
  bool needs_outputs = false;
  bool needs_ids = false;
};

constexpr int kOldestMinor = 4;
constexpr int kNewestMinor = 11;

const char* (*name_of)(const Operation*) = nullptr;
bool (*is_async)(const Operation*) = nullptr;
Shapes (*shapes_of)(const Operation&, bool flatten_lists) = nullptr;

// As PyTorch's own profiler prints them: [[8, 512], [], [512]].
std::string Spell(const Shapes& shapes) {
  std::string text = "[";
  for (const std::vector<int64_t>& shape : shapes) {
    text += text.size() > 1 ? ", [" : "[";
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      text.append(axis > 0 ? ", " : "").append(std::to_string(shape[axis]));
    }
    text += ']';
  }
  return text + ']';
}

[[gnu::noinline]] void Push(const Operation& operation, SiteKind kind, Shapes* shapes) noexcept {
  ProcessRecorder& recorder = ProcessRecorder::Get();
  Guarded(recorder, [&] {
    const std::string detail = shapes != nullptr && !shapes->empty() ? Spell(*shapes) : "";
    recorder.annotations().Push(Annotator::Site(name_of(&operation), detail, kind),
                                reinterpret_cast<uintptr_t>(&operation));
  });
  if (shapes != nullptr) std::destroy_at(shapes);
}

// PyTorch catches what its own functions throw here, but the way out must have nothing to clean up:
// that would run our unwinder on the state of the program's.
template <SiteKind kKind>
std::unique_ptr<char> Start(const Operation& operation) {
  if (is_async(&operation)) return nullptr;  // It may end on any thread.
  alignas(Shapes) std::array<std::byte, sizeof(Shapes)> room;
  Push(operation, kKind,
       kKind == SiteKind::kOperator ? new (room.data()) Shapes(shapes_of(operation, false))
                                    : nullptr);
  return nullptr;
}

// One that began before we did has no zone, which is no fault of the program's.
void End(const Operation& operation, void* /*context*/) {
  if (ThreadRecorder* thread = ProcessRecorder::Thread()) {
    thread->PopRange(reinterpret_cast<uintptr_t>(&operation), ProcessRecorder::Get().clock().Now());
  }
}

// "2.11.0+cu130", from the package that holds the library.
std::string VersionOf(const LoadedObject& bindings) {
  constexpr std::string_view kKey = "__version__ = '";
  const std::string text =
      ReadSmallFile(DirectoryOf(bindings.Path()) + "/../version.py").value_or("");
  const size_t start = text.find(kKey);
  if (start == std::string::npos) return "of no known version";
  const size_t from = start + kKey.size();
  return text.substr(from, text.find('\'', from) - from);
}

bool IsKnown(const std::string& version) {
  const std::vector<std::string> parts = Split(version, '.');
  const int minor =
      parts.size() > 1 && parts[0] == "2" ? ParseNumber<int>(parts[1]).value_or(0) : 0;
  return minor >= kOldestMinor && minor <= kNewestMinor;
}

}  // namespace

void FollowTorchOperators(const LoadedObject& bindings) {
  const auto bind = [&]<class Function>(Function*& function, const char* symbol) {
    return (function = reinterpret_cast<Function*>(bindings.Resolve(symbol))) != nullptr;
  };
  uint64_t (*add_callback)(Callback) = nullptr;
  const std::string version = VersionOf(bindings);
  if (!IsKnown(version) ||
      !bind(add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") ||
      !bind(name_of, "_ZNK2at14RecordFunction4nameEv") ||
      !bind(is_async, "_ZNK2at14RecordFunction7isAsyncEv") ||
      !bind(shapes_of, "_ZN5torch8profiler4impl10inputSizesERKN2at14RecordFunctionEb")) {
    ProcessRecorder::Get().Note("--torch-ops knows PyTorch 2.4 to 2.11, and this is PyTorch " +
                                version +
                                ", so there are no operators; upgrade gpurec, or run under "
                                "torch.autograd.profiler.emit_nvtx()");
    return;
  }
  add_callback({.start = Start<SiteKind::kOperator>,
                .end = End,
                .scopes = kOperators,
                .needs_inputs = true});
  add_callback({.start = Start<SiteKind::kZone>, .end = End, .scopes = kUserScopes});
}

}  // namespace gpurec::recorder
