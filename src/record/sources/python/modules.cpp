#include "record/sources/python/modules.h"

#include <deque>
#include <ranges>
#include <utility>

#include "record/sources/python/lifetimes.h"

namespace gpurec::python {
namespace {

using Module = Interpreter::Module;

constexpr size_t kMostSearched = 1024;
constexpr size_t kMostKnown = size_t{1} << 16;

// The string "_modules". It is interned, so every module's key is this one object.
constinit std::atomic<const char*> children_key = nullptr;

std::string Unnamed(const std::string& type) { return "(" + type + ")"; }

std::string Joined(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

// What compiling, sharding and checkpointing put round a module is no part of the model.
bool IsWrapping(std::string_view holder_type, std::string_view name) {
  return name == "_orig_mod" || name == "_fsdp_wrapped_module" ||
         name == "_checkpoint_wrapped_module" ||
         (name == "module" && holder_type.ends_with("DataParallel"));
}

}  // namespace

// The naming of one stack. The model itself has an empty path here.
class Modules::Search {
 public:
  Search(const Layout& layout, std::unordered_map<const char*, Known>& known)
      : objects_(layout, peeker_), known_(known) {}

  // Each is named by those outside it, so the outermost comes first.
  std::vector<Module> Name(std::span<const Subject> subjects) {
    ChildrenOf(subjects.front().object);  // Learns the key from what is sure to be a module.
    std::vector<Holder> holders;
    for (const Subject& subject : subjects | std::views::reverse) {
      const auto same = std::ranges::find(holders, subject.object, &Holder::object);
      if (same != holders.end()) {
        same->called |= subject.called;
        std::rotate(same, same + 1, holders.end());
      } else if (subject.called || DictOfChildren(subject.object) != nullptr) {
        holders.push_back({subject, NameAmong(holders, subject.object)});
      }
    }
    std::vector<Module> names;
    for (const Holder& holder : holders) {
      if (!holder.called) continue;
      Module& name = names.emplace_back(holder.name);
      if (name.path.empty()) name.path = Unnamed(name.type);
    }
    return names;
  }

 private:
  struct Holder : Subject {
    Module name;
  };

  Module NameAmong(std::span<const Holder> holders, const char* module) {
    const auto known = known_.find(module);
    for (const Holder& holder : holders | std::views::reverse) {
      if (known != known_.end() && known->second.holder == holder.object) return known->second.name;
      const std::optional<std::string> path = PathBetween(holder.object, module);
      if (!path) continue;
      Module name{Joined(holder.name.path, *path), objects_.TypeNameOf(module), holder.name.model};
      if (name.path.empty()) name.model = name.type;
      lifetimes::WatchModule(module, peeker_.Read(module, kObjectType));
      if (known_.size() < kMostKnown) known_[module] = {holder.object, name};
      return name;
    }
    // A layer that is run again for its backward pass has nothing round it.
    if (known != known_.end()) return known->second.name;
    const std::string type = objects_.TypeNameOf(module);
    const auto outwards = holders | std::views::reverse;
    const auto caller = std::ranges::find_if(outwards, &Holder::called);
    if (caller == outwards.end()) return {"", type, type};
    return {Joined(caller->name.path, Unnamed(type)), type, caller->name.model};
  }

  // The shortest. It may pass through containers, which are never called.
  std::optional<std::string> PathBetween(const char* holder, const char* module) {
    struct Step {
      const char* module;
      const char* key;
      const Step* before;
    };
    std::deque<Step> steps{{holder, nullptr, nullptr}};
    for (size_t next = 0; next < std::min(steps.size(), kMostSearched); ++next) {
      for (const Objects::Item& child : ChildrenOf(steps[next].module)) {
        const Step* step = &steps.emplace_back(child.value, child.key, &steps[next]);
        if (child.value != module) continue;
        std::string path;
        for (; step->before != nullptr; step = step->before) {
          const std::string name = objects_.TextOf(step->key);
          if (!IsWrapping(objects_.TypeNameOf(step->before->module), name))
            path = Joined(name, path);
        }
        return path;
      }
    }
    return std::nullopt;
  }

  const char* DictOfChildren(const char* object) {
    const std::vector<Objects::Item> attributes = objects_.ItemsOf(objects_.AttributesOf(object));
    const char* key = children_key;
    const auto found = std::ranges::find_if(attributes, [&](const Objects::Item& item) {
      return key != nullptr ? item.key == key : objects_.TextOf(item.key) == "_modules";
    });
    if (found == attributes.end()) return nullptr;
    children_key = found->key;
    return found->value;
  }

  std::vector<Objects::Item> ChildrenOf(const char* module) {
    return objects_.ItemsOf(DictOfChildren(module));
  }

  Peeker peeker_;
  Objects objects_;
  std::unordered_map<const char*, Known>& known_;
};

bool Modules::IsTheCall(const Interpreter::Line& line) {
  return line.function.ends_with("_wrapped_call_impl") &&
         line.file.ends_with("torch/nn/modules/module.py");
}

std::vector<Module> Modules::Name(std::span<const Subject> subjects) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  std::unordered_map<const char*, Known> alone;
  if (const uint64_t epoch = lifetimes::modules_freed;
      lock && std::exchange(epoch_, epoch) != epoch) {
    known_.clear();
  }
  return Search(layout_, lock ? known_ : alone).Name(subjects);
}

}  // namespace gpurec::python
