#pragma once

#include "record/sources/python/modules.h"
#include "record/sources/python/threads.h"

namespace gpurec::python {

// Reads the calling thread's own Python stack without the GIL. That is safe because nobody else
// changes the frames of a thread that is not running Python, and they keep their code alive.
// Ownership: never destroyed.
// Threads: any. May throw std::bad_alloc.
class Python final : public Interpreter {
 public:
  // Null if the process has no interpreter, or one that we cannot read; `refusal` then says so.
  static const Python* Find(std::string& refusal);

  std::optional<uint64_t> Fingerprint(uint64_t key, size_t depth, Trail& trail) const override;
  size_t Walk(std::span<Frame> frames) const override;
  std::optional<Line> Describe(const Frame& frame) const override;
  std::vector<Module> CalledModules() const override;
  Thread ThisThread() const override;
  const recorder::Onlooker& onlooker() const override { return threads_; }
  const void* address() const override { return code_type_; }

 private:
  Python(const Layout& layout, char* code_type);

  const char* InnermostFrame() const;
  template <class Visit>
  size_t ForEachOwnFrame(size_t depth, Trail& trail, Visit visit) const;

  const Layout& layout_;
  const char* (*this_thread_)();
  int (*is_finalizing_)();
  mutable std::atomic<const char*> module_call_ = nullptr;  // Its code, once that has been seen.
  const char* code_type_;
  const char* cell_type_;
  Threads threads_;
  mutable Modules modules_;
};

}  // namespace gpurec::python
