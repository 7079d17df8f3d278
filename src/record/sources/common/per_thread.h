#pragma once

#include <pthread.h>

#include <new>

namespace gpurec::sources {

// A T for each thread, made on first use and destroyed when the thread ends. A plain thread_local
// would be destroyed before the exit handlers run, and programs call GPU APIs from those.
// Ownership: must itself never be destroyed.
// Threads: any. Throws std::bad_alloc.
template <class T>
class PerThread {
 public:
  PerThread() {
    if (pthread_key_create(&key_, [](void* value) { delete static_cast<T*>(value); }) != 0) {
      throw std::bad_alloc();
    }
  }

  // Null if this thread has none yet.
  T* Find() const noexcept { return static_cast<T*>(pthread_getspecific(key_)); }

  T& Get() {
    T* value = Find();
    if (value == nullptr) [[unlikely]] {
      value = new T();
      pthread_setspecific(key_, value);
    }
    return *value;
  }

 private:
  pthread_key_t key_{};
};

}  // namespace gpurec::sources
