/* Runs two units of its own and one of a library that it then closes. A fourth is never launched.
 */

#include <dlfcn.h>
#include <stdbool.h>

bool RunFirst(int threads);
bool RunSecond(int threads);
bool Reset(void);

int main(int argc, char** argv) {
  void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
  if (library == 0) return 2;
  bool (*run_shared)(int) = (bool (*)(int))dlsym(library, "RunShared");
  const bool same = RunFirst(64) && Reset() && RunFirst(32) && run_shared(40) && RunSecond(7);
  dlclose(library);
  return same ? 0 : 1;
}
