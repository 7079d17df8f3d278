// A GPU program with known launches. Each argument is one step: tick=100 sync say=done.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <span>
#include <thread>
#include <vector>

#include "workloads/gpu.h"

namespace workload {

void CheckRoundTrip(const std::string& bytes) {
  const size_t half = bytes.size() / 2;
  if (bytes != std::string(half, kWrittenByte) + std::string(bytes.size() - half, kFillByte)) {
    throw std::runtime_error("the round trip changed the data");
  }
}

namespace {

constexpr int kThreads = 4;

void Repeat(Stream& stream, const std::string& kernel, int times) {
  for (int done = 0; done < times; ++done) stream.Launch(kernel);
}

void OnOwnStream(int launches) {
  const std::unique_ptr<Stream> stream = OpenStream();
  Repeat(*stream, "tick", launches);
  stream->Synchronize();
}

class Script {
 public:
  explicit Script(std::span<char*> words) : words_(words) {}

  void Run() {
    for (; next_ < words_.size(); ++next_) {
      const std::string word = words_[next_];
      const size_t equals = word.find('=');
      text_ = equals == std::string::npos ? "" : word.substr(equals + 1);
      steps_.at(word.substr(0, equals))();
    }
  }

 private:
  int number() const { return std::stoi(text_); }

  // Never destroyed, since a stream may be stuck.
  Stream& stream() {
    Stream*& current = streams_[selected_];
    if (current == nullptr) current = OpenStream().release();
    return *current;
  }

  void Threads() const {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) thread = std::jthread(OnOwnStream, number());
  }

  // One after another, each with one launch.
  void BriefThreads() {
    for (int done = 0; done < number(); ++done)
      std::jthread([&on = stream()] { on.Launch("tick"); });
  }

  // A shallow queue, for this many milliseconds.
  void Steady() {
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(number());
    for (; std::chrono::steady_clock::now() < end; stream().Synchronize()) {
      Repeat(stream(), "tick", 20);
    }
  }

  // Other threads go on launching while the process exits.
  static void Storm() {
    for (int index = 0; index < 2; ++index) {
      std::thread([stream = OpenStream()] {
        try {
          for (;; stream->Synchronize()) Repeat(*stream, "tick", 20);
        } catch (const std::exception&) {
          pause();
        }
      }).detach();
    }
  }

  // The child leaves through its exit handlers, as a data loader's worker may, or with fork=quit
  // at once.
  void Fork() const {
    const pid_t child = fork();
    if (child == 0 && text_ == "quit") _exit(0);
    if (child == 0) std::exit(0);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) {
      throw std::runtime_error("the child failed");
    }
  }

  void Exec() {
    words_[next_] = words_[0];
    execv(words_[0], &words_[next_]);
    throw std::runtime_error("exec failed");
  }

  std::span<char*> words_;
  size_t next_ = 1;
  std::string text_;
  int selected_ = 0;
  std::map<int, Stream*> streams_;
  std::map<std::string, std::function<void()>> steps_{
      {"stream", [this] { selected_ = number(), stream(); }},
      {"tick", [this] { Repeat(stream(), "tick", number()); }},
      {"tock", [this] { Repeat(stream(), "tock", number()); }},
      {"hang", [this] { stream().Hang(); }},
      {"bad", [this] { stream().LaunchBadly(); }},
      {"graph", [this] { stream().Replay(number()); }},
      {"copy", [this] { stream().RoundTrip(static_cast<size_t>(number())); }},
      {"sync", [this] { stream().Synchronize(); }},
      {"threads", [this] { Threads(); }},
      {"brief", [this] { BriefThreads(); }},
      {"steady", [this] { Steady(); }},
      {"storm", Storm},
      {"say", [this] { std::cout << text_ << '\n'
                                 << std::flush; }},
      {"pid", [] { std::cout << getpid() << '\n'
                             << std::flush; }},
      {"read", [this] { std::getline(std::cin, text_); }},
      {"sleep", [this] { std::this_thread::sleep_for(std::chrono::milliseconds(number())); }},
      {"fork", [this] { Fork(); }},
      {"exec", [this] { Exec(); }},
      {"kill", [] { kill(getpid(), SIGKILL); }},
      {"quit", [this] { _exit(number()); }},
      {"exit", [this] { std::exit(number()); }},
  };
};

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  try {
    workload::Script({argv, static_cast<size_t>(argc)}).Run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "workload: " << error.what() << '\n';
    return 99;
  }
}
