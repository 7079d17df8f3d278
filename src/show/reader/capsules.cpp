// Python takes Arrow's structs in capsules. A capsule's destructor may run while an exception is on
// its way, when no Python code may, so it is here. This is for our package, and in no header.

#include <gpurec/arrow.h>

#include <string_view>

// Bound to the interpreter's, in a process that has one.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* PyCapsule_GetName(void* capsule);
extern "C" [[gnu::weak, gnu::visibility("default")]] void* PyCapsule_GetPointer(void* capsule,
                                                                                const char* name);
extern "C" [[gnu::weak, gnu::visibility("default")]] void PyMem_RawFree(void* memory);
// NOLINTEND(readability-identifier-naming)

namespace {

template <class Struct>
void ReleaseUnlessTaken(void* pointer) {
  auto* held = static_cast<Struct*>(pointer);
  if (held->release != nullptr) held->release(held);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void gpurec_python_destroy_capsule(void* capsule) {
  const char* name = PyCapsule_GetName(capsule);
  void* pointer = PyCapsule_GetPointer(capsule, name);
  if (std::string_view(name) == "arrow_schema") {
    ReleaseUnlessTaken<ArrowSchema>(pointer);
  } else {
    ReleaseUnlessTaken<ArrowArrayStream>(pointer);
  }
  PyMem_RawFree(pointer);
}
