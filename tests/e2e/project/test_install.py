"""Each way to install gives a gpurec that does its main job, away from the checkout."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import gpurec
import pytest
from harness import BUILD, DIST, GPUREC, ROOT

from scripts import Script

host = pytest.mark.host
pytestmark = pytest.mark.xdist_group("install")

RUNTIMES = re.compile(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+|gpurec)\.so|ld-linux")
JOB = """
    import gpurec
    with gpurec.zone("work"):
        launch(), launch(), sync()
    print(gpurec.__file__)
"""
IN_PROCESS = """
import gpurec
from on_cuda import *
with gpurec.record("own.gpurec"):
    launch()
print(gpurec.open("own.gpurec").summary()["kernels"][0]["name"], gpurec.prefix())
"""
READER = r"""
#include <gpurec/gpurec.h>
#include <gpurec/reader.h>
#include <stdio.h>

int main(int argc, char** argv) {
  gpurec_trace_options options;
  gpurec_trace* trace = NULL;
  gpurec_table* table = NULL;
  struct ArrowArrayStream stream;
  struct ArrowArray rows;
  GPUREC_ZONE_BEGIN(zone, "reading");
  GPUREC_INIT(options);
  options.paths = (const char* const*)argv + 1;
  options.path_count = (size_t)argc - 1;
  if (gpurec_trace_open(&options, &trace) || gpurec_trace_table(trace, "gpu_ops", &table) ||
      gpurec_table_stream(table, &stream) || stream.get_next(&stream, &rows)) {
    return puts(gpurec_reader_error()), 1;
  }
  printf("%d rows\n", (int)rows.length);
  GPUREC_ZONE_END(zone);
}
"""


def succeed(*words, **options):
    """With no deadline, since some of these compile."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip_install(session, what):
    """Into a new environment, which has nothing else."""
    prefix = session.folder / "an env"
    succeed(sys.executable, "-m", "venv", "--without-pip", prefix)
    succeed(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", what)
    return prefix


def assert_does_the_main_job(session, cuda, prefix, python, package=None):
    script = Script(session, cuda, JOB, python)
    script.env["PYTHONPATH"] = ":".join(
        map(str, [session.folder / "site-packages", *(package or [])])
    )
    program = prefix / "bin/gpurec"
    done = session.run(program, "run", "-o", "run.gpurec", "--", *script.command, env=script.env)
    assert done.returncode == 0 and done.stdout.startswith(str(prefix)), done.stderr
    summary = json.loads(session.run(program, "summary", "--json", "run.gpurec").stdout)
    assert [(row["name"], row["count"]) for row in summary["kernels"]] == [("tick", 2)]
    assert [row["name"] for row in summary["host_zones"]] == ["work"]
    assert "<script" in session.run(program, "report", "-o", "-", "run.gpurec").stdout
    done = session.run(python, "-c", IN_PROCESS, env=script.env)
    assert done.stdout == f"tick {prefix}\n", done.stderr
    for part in ("include/gpurec", "lib/gpurec"):
        names = {path.name for path in (DIST / part).iterdir() if path.is_file()}
        assert names <= {path.name for path in (prefix / part).iterdir()}


def assert_serves_c(session, prefix):
    (session.folder / "reader.c").write_text(READER)
    (session.folder / "CMakeLists.txt").write_text("""
cmake_minimum_required(VERSION 3.25)
project(reader C)
find_package(gpurec REQUIRED)
add_executable(reader reader.c)
target_link_libraries(reader PRIVATE gpurec::gpurec gpurec::reader)
target_compile_options(reader PRIVATE -std=c99 -pedantic -Wall -Werror)
""")
    succeed("cmake", "-B", "out", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=session.folder)
    succeed("cmake", "--build", "out", cwd=session.folder)
    assert session.run("out/reader", "run.gpurec").stdout == "2 rows\n"
    assert "cannot open absent" in session.run("out/reader", "absent").stdout


def test_the_wheel(session, cuda, request):
    if not request.config.getoption("--gpu"):  # That machine is given it, and may have no network.
        succeed("make", "wheel", cwd=ROOT)
    (wheel,) = (BUILD / "wheel").iterdir()
    assert wheel.name.startswith(f"gpurec-{gpurec.__version__}-py3-none-linux_")
    assert "gpurec/py.typed" in zipfile.ZipFile(wheel).namelist()
    prefix = pip_install(session, wheel)
    assert_does_the_main_job(session, cuda, prefix, prefix / "bin/python")
    assert_serves_c(session, prefix)
    for binary in [
        prefix / "bin/gpurec",
        *prefix.glob("lib/*.so"),
        *prefix.glob("lib/gpurec/**/*.so*"),
    ]:
        needed = re.findall(r"NEEDED.*\[(.*)\]", succeed("readelf", "-d", binary))
        brought = {
            path.name
            for path in prefix.glob("lib/gpurec/elfutils/*")
            if path.parent == binary.parent
        }
        assert needed and all(RUNTIMES.match(name) or name in brought for name in needed), binary
    done = session.run(prefix / "bin/gpurec", "fleet", ".", env={"GPUREC_PYTHON": ""})
    assert f"run: {prefix}/bin/python3 -m pip install 'dask[distributed]'" in done.stderr


@host
def test_pip_installs_the_checkout(session, cuda):
    prefix = pip_install(session, ROOT)
    assert_does_the_main_job(session, cuda, prefix, prefix / "bin/python")


@host
def test_pip_installs_from_git(session, cuda):
    # Of the working tree, so that what is not yet committed is tested too.
    clone = session.folder / "repository"
    for name in succeed("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        succeed("git", *words, cwd=clone)
    prefix = pip_install(session, f"git+{clone.as_uri()}")
    assert_does_the_main_job(session, cuda, prefix, prefix / "bin/python")


@host
def test_the_deb(session, cuda):
    succeed("cpack", "--config", BUILD / "release/CPackConfig.cmake", "-B", session.folder)
    (deb,) = session.folder.glob(f"gpurec_{gpurec.__version__}_*.deb")
    depends = succeed("dpkg-deb", "--field", deb, "Depends").split(", ")
    assert {name.split()[0] for name in depends} <= {"libc6", "libgcc-s1", "libstdc++6"}
    succeed("dpkg-deb", "--extract", deb, session.folder / "root")
    prefix = session.folder / "root/usr"
    assert_does_the_main_job(session, cuda, prefix, sys.executable, [prefix / "lib/gpurec/python"])
    assert_serves_c(session, prefix)


@host
def test_the_package_and_the_program_have_one_version():
    assert succeed(GPUREC, "--version") == f"gpurec {gpurec.__version__}\n"
