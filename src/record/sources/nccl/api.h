#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// NCCL's interface for profilers, as far as we read it. No package has its headers. Version 1 came
// with NCCL 2.23, 2 with 2.24, 3 with 2.26, 4 with 2.27, 5 with 2.28 and 6 with 2.29, and each NCCL
// takes the newest that it knows and that a plugin has. RCCL's is the same.
namespace gpurec::nccl {

constexpr int kNewestKnownVersion = 6;

// The kinds of event, as the bits of a mask.
constexpr int kGroup = 1 << 0;
constexpr int kColl = 1 << 1;  // These two come as the work is handed to the network.
constexpr int kP2p = 1 << 2;
constexpr int kProxyOp = 1 << 3;
constexpr int kProxyStep = 1 << 4;
constexpr int kKernelChannel = 1 << 6;
constexpr int kNetPlugin = 1 << 7;
constexpr int kGroupApi = 1 << 8;  // These four, from version 5, come as the program calls.
constexpr int kCollApi = 1 << 9;
constexpr int kP2pApi = 1 << 10;
constexpr int kKernelLaunch = 1 << 11;
constexpr int kCopyEngine = 7 << 12;

// How every event begins. Before version 5, only the first byte of `type` is set.
template <int kVersion, class Body>
struct Event {
  std::conditional_t<(kVersion < 5), uint8_t, uint64_t> type;
  void* parent;
  int rank;
  Body body;
};

// Versions 1 to 3 name the communicator in each event, and not as it is made.
struct CommunicatorName {
  const char* name;
  uint64_t hash;
};

template <class Word>
struct CollBody {
  uint64_t sequence;  // Among the communicator's calls of this function, from 0.
  Word function;
  const void* input;
  void* output;
  size_t count;
  int root;
  Word datatype;
};

struct P2pBodyOf1 {
  uint8_t function;
  void* buffer;
  uint8_t datatype;
  size_t count;
  int peer;
};

struct P2pBody {
  const char* function;
  void* buffer;
  const char* datatype;
  size_t count;
  int peer;
};

template <class Body>
struct Named {
  CommunicatorName communicator;
  Body call;
};

struct CollApiBody {
  const char* function;
  size_t count;
  const char* datatype;
  int root;
  void* stream;
  bool captured;
};

struct P2pApiBody {
  const char* function;
  size_t count;
  const char* datatype;
  void* stream;
  bool captured;
};

static_assert(offsetof(CollBody<uint8_t>, datatype) == 44 && offsetof(CollApiBody, captured) == 40);

// What a plugin exports as ncclProfiler_vN. Each function returns 0 for success. The arguments of
// `init` depend on the version.
struct Table {
  const char* name;
  void (*init)();
  int (*start)(void* context, void** handle, void* event);
  int (*stop)(void* handle);
  int (*record_state)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

using InitOf1 = int(void** context, int* mask);
using InitOf4 = int(void** context, int* mask, const char* name, uint64_t hash, int nodes, int size,
                    int member, void* logger);
using InitOf5 = int(void** context, uint64_t hash, int* mask, const char* name, int nodes, int size,
                    int member, void* logger);

}  // namespace gpurec::nccl
