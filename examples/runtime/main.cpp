// Serves twenty requests on the runtime, and prints the sum of the last reply.
//
//   --trace FILE   record a session, with no launcher
//   --stall        sleep for 100 ms in the eleventh request

#include <iostream>
#include <numeric>
#include <thread>

#include "runtime.h"

namespace {

constexpr size_t kFloats = size_t{1} << 14;

void StartSession(const char* path) {
  auto options = gpurec::Sized<gpurec_session_options>();
  options.path = path;
  options.flags = GPUREC_SESSION_REPLACE | GPUREC_SESSION_POOL_LEVEL;
  if (gpurec_session_start(&options) != GPUREC_OK) throw std::runtime_error(gpurec_last_error());
}

std::vector<float> Tokenize(bool stall) {
  GPUREC_ZONE("tokenize");
  if (stall) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  std::vector<float> tokens(kFloats, 1);
  for (size_t index = 0; index < kFloats; index += 4) tokens[index] = -1;
  return tokens;
}

double Serve(bool stall) {
  Runtime runtime;
  const Block state = runtime.arena().Reserve(kFloats * sizeof(float));
  const CommandBuffer forward = runtime.Record("forward", state, /*layers=*/2);
  std::vector<float> reply;
  for (int request = 1; request <= 20; ++request) {
    GPUREC_STEP("request");
    const std::vector<float> tokens = Tokenize(stall && request == 11);
    const Block input = runtime.Upload(tokens);
    runtime.Run(input, state);
    runtime.Replay(forward);
    reply = runtime.Download(state);
    runtime.arena().Release(input);
  }
  runtime.ReportCounters();
  runtime.arena().Release(state);
  return std::accumulate(reply.begin(), reply.end(), 0.0);
}

}  // namespace

int main(int argc, char** argv) try {
  const char* trace = nullptr;
  bool stall = false;
  for (int at = 1; at < argc; ++at) {
    const std::string word = argv[at];
    if (word == "--stall") {
      stall = true;
    } else if (word == "--trace" && at + 1 < argc) {
      trace = argv[++at];
    } else {
      throw std::runtime_error("its flags are --trace FILE and --stall");
    }
  }
  if (trace != nullptr) StartSession(trace);
  std::cout << Serve(stall) << '\n';
  if (trace != nullptr && gpurec_session_stop() != GPUREC_OK) {
    throw std::runtime_error(gpurec_last_error());
  }
} catch (const std::exception& error) {
  std::cerr << "runtime: " << error.what() << '\n';
  return 1;
}
