"""Builds programs against the installed SDK."""

from harness import DIST, ROOT

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
CUDA_HEADERS = ROOT / "build/deps/cuda-13/nvidia/cu13/include"
PRELUDE = """
#include <gpurec/gpurec.hpp>
#include <csignal>
#include <sys/wait.h>
#include <unistd.h>
inline void Start(const char* path) {
  auto options = gpurec::Sized<gpurec_session_options>();
  options.path = path;
  if (gpurec_session_start(&options) != GPUREC_OK) _exit(9);
}
"""


def compile_source(session, source, *flags, link=True):
    """Builds as pkg-config says to."""
    env = {"PKG_CONFIG_PATH": str(DIST / "lib/pkgconfig")}
    wanted = ["--cflags", "--libs"] if link else ["--cflags"]
    found = session.run("pkg-config", *wanted, "gpurec", env=env).stdout.split()
    compiler = ["gcc", "-std=c99"] if source.suffix == ".c" else ["g++", "-std=c++11"]
    done = session.run(*compiler, *STRICT, source, *flags, *found, "-o", "program")
    assert done.returncode == 0, done.stderr
    return session.folder / "program"


def build(session, body, *flags, **options):
    source = session.folder / "main.cpp"
    source.write_text(f"{PRELUDE}\nint main() {{\n{body}\n}}\n")
    return compile_source(session, source, *flags, **options)
