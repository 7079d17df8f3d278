// Loads amdgcn code objects into make-believe GPUs and hands their counters to the SDK. Nothing
// runs them, so the script says what they counted. Every object goes to the same address.
//
//   gpu N | load FILE ARCHITECTURE | add SYMBOL INDEX COUNT | poke SYMBOL INDEX VALUE
//   drain | remove | fail | start FILE | stop | fork | kill

#include <gpurec/gpurec.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <iostream>

#include "record/counters/loaded_object.h"

namespace {

using gpurec::testing::LoadedObject;

bool failing = false;

int Copy(void* self, void* to, uint64_t from, size_t bytes) {
  const char* at = static_cast<LoadedObject*>(self)->Find(from, bytes);
  if (at == nullptr || failing) return 1;
  std::memcpy(to, at, bytes);
  return 0;
}

struct Script {
  std::string Word() {
    std::string word = words.at(0);
    words.pop_front();
    return word;
  }

  void Load() {
    const std::string path = Word();
    const std::string architecture = Word();
    object = new LoadedObject(path, 0x7f00'0000'0000);
    const auto [address, size] = object->symbols.at("__llvm_profile_sections");
    const gpurec_gpu_info device{.size = sizeof(device), .name = "Stand-in GPU", .ordinal = gpu};
    const gpurec_counter_set_info info{.size = sizeof(info),
                                       .name = path.c_str(),
                                       .gpu = &device,
                                       .architecture = architecture.c_str(),
                                       .table = address,
                                       .table_bytes = size,
                                       .image = object->image.data(),
                                       .image_bytes = object->image.size(),
                                       .copy = Copy,
                                       .self = object};
    set = gpurec_counter_set_add(&info);
  }

  void Change(bool add) {
    const uint64_t address = object->symbols.at(Word()).address;
    char* at = object->Find(address + (8 * std::stoull(Word())), 8);
    uint64_t value = 0;
    if (add) std::memcpy(&value, at, sizeof(value));
    value += std::stoull(Word());
    std::memcpy(at, &value, sizeof(value));
  }

  void Start() {
    const std::string path = Word();
    const gpurec_session_options options{.size = sizeof(options), .path = path.c_str()};
    gpurec_session_start(&options);
  }

  void Step() {
    const std::string word = Word();
    if (word == "gpu") gpu = static_cast<uint32_t>(std::stoul(Word()));
    if (word == "load") Load();
    if (word == "add" || word == "poke") Change(word == "add");
    if (word == "drain") std::cout << gpurec_counters_drain() << '\n' << std::flush;
    if (word == "remove") std::cout << gpurec_counter_set_remove(set) << '\n' << std::flush;
    if (word == "fail") failing = true;
    if (word == "start") Start();
    if (word == "stop") gpurec_session_stop();
    if (word == "fork") fork() == 0 ? std::exit(0) : static_cast<void>(wait(nullptr));
    if (word == "kill") static_cast<void>(raise(SIGKILL));
  }

  std::deque<std::string> words;
  uint32_t gpu = 0;
  LoadedObject* object = nullptr;  // Never freed, since the drain at exit reads it.
  gpurec_counter_set set = 0;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a bad script ends it.
  for (Script script{.words = {argv + 1, argv + argc}}; !script.words.empty();) script.Step();
}
