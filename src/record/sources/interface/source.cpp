#include "record/sources/interface/source.h"

#include <pthread.h>

#include <cstdlib>
#include <exception>

namespace gpurec::sources {

void FollowProcess(Source& source) {
  static constinit Source* followed = nullptr;
  followed = &source;
  pthread_atfork([] { followed->OnFork(Source::Fork::kBefore); },
                 [] { followed->OnFork(Source::Fork::kInParent); },
                 [] { followed->OnFork(Source::Fork::kInChild); });
  std::atexit([] {
    try {
      followed->Stop(Source::End::kOfProcess);
    } catch (const std::exception&) {
      return;  // The program must still exit as it would have.
    }
  });
}

}  // namespace gpurec::sources
