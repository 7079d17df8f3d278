#include "cli/python.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/process.h"
#include "record/launch/installation.h"

namespace gpurec::cli {
namespace {

// That of the environment that a wheel was installed in, unless the user names another.
std::string FindPython(const std::string& prefix) {
  if (std::string chosen = EnvironmentValue("GPUREC_PYTHON"); !chosen.empty()) return chosen;
  const std::string beside = prefix + "/bin/python3";
  return access(beside.c_str(), X_OK) == 0 ? beside : "python3";
}

// A wheel's package is where its Python looks anyway.
void PutPackageOnPath(const std::string& prefix) {
  const std::string folder = prefix + "/lib/gpurec/python";
  if (access(folder.c_str(), F_OK) != 0) return;
  const std::string path = EnvironmentValue("PYTHONPATH");
  setenv("PYTHONPATH", (path.empty() ? folder : folder + ":" + path).c_str(), 1);
}

// Traces come from elsewhere, so no module may be taken from the folder that they are in.
constexpr const char* kProgram =
    "import sys; sys.path[:] = filter(None, sys.path)\n"
    "try: from gpurec._verbs import main\n"
    "except ImportError as error: sys.exit(f'gpurec: {sys.executable} cannot be used: {error}; "
    "set GPUREC_PYTHON to the Python that gpurec is installed for')\n"
    "sys.exit(main(sys.argv[1:]))";

}  // namespace

void HandToPython(const std::string& verb, std::map<std::string, std::string> values,
                  const report::Input& input) {
  const report::Narrowing& by = input.narrowing();
  values.insert({{"start", by.from},
                 {"end", by.to},
                 {"steps", by.steps},
                 {"rank", by.ranks},
                 {"device", by.devices},
                 {"name", by.name},
                 {"step_zone", by.step_zone},
                 {"comm", by.comm},
                 {"align", by.align ? "yes" : ""}});
  const std::string prefix = launch::InstallPrefix();
  std::vector<std::string> words{FindPython(prefix), "-c", kProgram, verb};
  for (const auto& [key, value] : values) {
    if (!value.empty()) words.push_back((key + "=").append(value));
  }
  words.emplace_back("--");
  words.insert(words.end(), input.paths().begin(), input.paths().end());

  std::vector<char*> arguments(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  PutPackageOnPath(prefix);
  execvp(arguments[0], arguments.data());
  const std::string cause = ErrnoText(errno);
  throw Error("cannot start " + words[0] + ": " + cause +
              "; this needs Python 3.10 or later, so install that or name it in GPUREC_PYTHON");
}

}  // namespace gpurec::cli
