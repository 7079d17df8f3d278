"""Device counters: real amdgcn objects through the SDK, the plugin, and the CUDA backend."""

import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import gpurec
import pytest
from harness import KIT, ROOT, messages

FILES = KIT / "counters"
PROGRAMS = ROOT / "tests/e2e/programs/counters"
HEADER = PROGRAMS / "collatz.h"
PTXAS = shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"
CLANG = ["clang++-22", "--offload-arch=sm_90", "-Wno-unknown-cuda-version"]
DEVICE = [*CLANG, "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx80", "-S"]

host = pytest.mark.host
gpu = pytest.mark.gpu
pytestmark = pytest.mark.skipif(not (FILES / "first.ptx").exists(), reason="built without LLVM 22")


def reference(*launches):
    """How many threads, steps and odd steps launches of these sizes take, worked out on the CPU."""
    steps = odd = 0
    for n in (n for threads in launches for n in range(1, threads + 1)):
        while n != 1:
            steps, odd = steps + 1, odd + n % 2
            n = 3 * n + 1 if n % 2 else n // 2
    return sum(launches), steps, odd


def as_built(path):
    """Where one of PROGRAMS was when the kit was built."""
    return str(Path((FILES / "built_from").read_text().strip()) / path.relative_to(PROGRAMS))


def source_map():
    return (
        []
        if as_built(PROGRAMS) == str(PROGRAMS)
        else ["--source-map", f"{as_built(PROGRAMS)}={PROGRAMS}"]
    )


def report(session, *flags):
    return json.loads(session.trace.read("counters", "--json", *flags))


def profile(session):
    whole = report(session)
    assert whole["notes"] == []
    (only,) = whole["profiles"]
    return only


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def row(counts, path, text):
    (file,) = [file for file in counts["files"] if file["path"] in (str(path), as_built(path))]
    return next(line for line in file["lines"] if line["line"] == line_of(path, text))


def collatz(counts):
    texts = ["int steps = 0", "++steps", "3 * n + 1"]
    threads, steps, odd = (row(counts, HEADER, text)["count"] for text in texts)
    (select,) = row(counts, HEADER, "? 1 : 0")["branches"]
    assert (select["taken"], select["not_taken"]) == (odd, steps - odd)
    return threads, steps, odd


def calls(counts):
    return {function["name"]: function["calls"] for function in counts["functions"]}


def tool(session, *words):
    done = session.run(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def export(session, form, name):
    with (session.folder / name).open("w") as file:
        done = session.gpurec("counters", session.path, "--format", form, stdout=file)
    assert done.returncode == 0, done.stderr
    return session.folder / name


def indexed(session):
    text = export(session, "proftext", "device.proftext")
    tool(session, "llvm-profdata-22", "merge", text, "-o", "device.profdata")
    return "device.profdata"


def lcov_lines(text):
    """Each file's lines with their counts, and with those of their branches."""
    found = {}
    for record in text.split("end_of_record")[:-1]:
        lines = re.findall(r"^DA:(\d+),(\d+)", record, re.M)
        branches = re.findall(r"^BRDA:(\d+),\d+,\d+,(\S+)", record, re.M)
        found[re.search("^SF:(.*)", record, re.M)[1]] = (lines, sorted(branches))
    return found


def cflags(session, *flags):
    return shlex.split(session.gpurec("counters", "--cflags", *flags).stdout)


# ---- Code objects for AMD, as clang 22 builds them. The script supplies their counts.

LOAD = f"load {FILES}/gfx90a.co gfx90a"
RUN = (
    "add __profc_collatz 0 64 add __profc_collatz 1 1696 "
    "add __profc_amd_kernel.c:next 0 1696 add __profc_amd_kernel.c:next 1 537"
)


def amd(session, script, code=0, flags=()):
    done = session.record([KIT / "counters_sdk", *script.split()], flags)
    assert done.returncode == code, done.stderr
    return done


def even_steps(counts):
    return row(counts, PROGRAMS / "amd_kernel.c", "n / 2")["count"]


@host
def test_llvm_cov_reads_the_real_object_as_we_do(session):
    amd(session, f"{LOAD} {RUN}")
    counts = profile(session)
    assert calls(counts) == {"collatz": 64, "next": 1696, "never": 0}
    assert even_steps(counts) == 1696 - 537
    assert [spot["function"] for spot in counts["never_ran"]] == ["never"]
    assert counts["divergent"] == []  # Version 10 does not say.
    words = ["export", "-format=lcov", FILES / "gfx90a.co", "-instr-profile", indexed(session)]
    theirs = tool(session, "llvm-cov-22", *words)
    assert lcov_lines(session.trace.read("counters", "--format", "lcov")) == lcov_lines(theirs)


@host
@pytest.mark.parametrize(
    ("script", "runs"),
    [
        (f"{LOAD} {RUN} drain drain {RUN} drain {RUN}", 3),
        (f"{LOAD} {RUN} remove {LOAD} {RUN} {RUN}", 3),
        (f"{LOAD} {RUN} gpu 1 {LOAD} {RUN}", 2),
        (f"{LOAD} {RUN} fork", 1),
        (f"{LOAD} {RUN} drain start own.gpurec {RUN} stop {RUN}", 3),
    ],
    ids=["drains", "reuse", "devices", "fork", "session"],
)
def test_nothing_is_hidden_or_doubled(session, script, runs):
    amd(session, script)
    assert even_steps(profile(session)) == runs * (1696 - 537)


@host
def test_a_session_gets_its_counts_with_no_launcher(session):
    tool(session, KIT / "counters_sdk", *f"{LOAD} start {session.path} {RUN}".split())
    assert calls(profile(session))["collatz"] == 64


@host
def test_devices_and_processes_merge_and_architectures_stay_apart(session):
    script = f"{LOAD} {RUN} gpu 1 {LOAD} {RUN} gpu 2 load {FILES}/gfx942.co gfx942 {RUN}"
    session.record(["sh", "-c", '"$@" && "$@"', "-", KIT / "counters_sdk", *script.split()])
    assert [
        (one["architecture"], one["devices"], one["processes"], calls(one)["collatz"])
        for one in report(session)["profiles"]
    ] == [("gfx90a", 2, 2, 256), ("gfx942", 1, 2, 128)]
    both = session.gpurec("counters", session.path, "--format", "proftext")
    assert both.returncode == 1 and "gfx90a, gfx942; choose with --arch" in both.stderr
    assert "\n128\n" in session.trace.read("counters", "--format", "proftext", "--arch", "gfx942")


@host
def test_ranks_and_devices_narrow_the_counts_in_the_shell_and_in_python(session):
    script = f"{LOAD} {RUN} gpu 1 {LOAD} {RUN} {RUN}"
    ranks = ["sh", "-c", 'RANK=0 "$@" && RANK=1 "$@"', "-"]
    session.record([*ranks, KIT / "counters_sdk", *script.split()])
    for keywords, threads in [({}, 384), ({"rank": 1}, 192), ({"rank": 0, "device": 1}, 128)]:
        flags = [f"--{flag}={value}" for flag, value in keywords.items()]
        answer = gpurec.open(session.path, **keywords).counters(arch="gfx90a")
        assert answer == report(session, *flags)
        assert f"{answer}\n" == session.trace.read("counters", *flags)
        assert calls(answer["profiles"][0])["collatz"] == threads
    with pytest.raises(gpurec.Error, match="only for other ranks or devices"):
        gpurec.open(session.path, rank=2).counters()


@host
@pytest.mark.parametrize(
    ("ending", "code", "cause"),
    [("fail drain", 0, "could not be copied"), ("kill", 137, "end at its last drain")],
)
def test_what_was_drained_survives(session, ending, code, cause):
    amd(session, f"{LOAD} {RUN} drain {RUN} {ending}", code)
    whole = report(session)
    assert calls(whole["profiles"][0])["collatz"] == 64
    assert [cause in note for note in whole["notes"]] == [True]


@host
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("poke __llvm_profile_raw_version 0 12", "raw profile version is 12"),
        ("poke __llvm_profile_sections 3 5", "counters section has absurd bounds"),
    ],
)
def test_a_bad_table_is_refused_by_name(session, damage, cause):
    done = amd(session, f"{LOAD} {RUN} {damage} drain")
    assert done.stdout == "2\n"
    refused = session.gpurec("counters", session.path)
    assert refused.returncode == 1
    assert cause in refused.stderr and "gfx90a.co on gfx90a" in refused.stderr


@host
def test_counters_of_the_ir_are_exported_as_such(session):
    amd(session, f"load {FILES}/gfx90a-ir.co gfx90a add __profc_collatz 0 1696")
    shown = tool(session, "llvm-profdata-22", "show", indexed(session))
    assert "Instrumentation level: IR" in shown and "Maximum function count: 1696" in shown
    assert "no coverage mapping" in session.trace.read("counters")


SAMPLING_OFF = "-mllvm -offload-pgo-sampling=0"


def play_llvm23(session, hsa, script):
    """Each launch is of two blocks of 32 threads."""
    steps = replace(hsa, program=KIT / "hsa_steps")
    session.play(
        steps, f"start load={FILES}/llvm23.co {script} sync", flags=["--counters", "compiler"]
    )
    return session.trace.rows("SELECT sampling, threads FROM device_counters")


@host
def test_counts_of_one_block_in_eight_are_refused_with_the_flag(session, hsa):
    assert play_llvm23(session, hsa, "collatz collatz add=profile:0:64") == [("certain", None)]
    for flags in ([], ["--json"], ["--format", "source"], ["--format", "lcov"]):
        refused = session.gpurec("counters", session.path, *flags)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "collatz was launched with 128 threads, and 64 were counted" in refused.stderr
        assert SAMPLING_OFF in refused.stderr
    guide = session.gpurec("counters", session.path, "--format", "proftext")
    assert guide.stdout == ":fe\ncollatz\n1\n1\n64\n\n" and SAMPLING_OFF in guide.stderr


@host
def test_counts_of_every_block_are_whole(session, hsa):
    assert play_llvm23(session, hsa, "collatz collatz add=profile:0:128") == [("none", 128)]
    assert report(session)["notes"] == [] and calls(profile(session)) == {"collatz": 128}


@host
def test_counts_that_no_launch_bears_out_are_marked(session):
    amd(session, f"load {FILES}/llvm23.co gfx90a add profile 0 64")
    (note,) = report(session)["notes"]
    assert SAMPLING_OFF in note and report(session)["profiles"][0]["sampling"] == "possible"
    assert "perhaps in only one block in eight" in session.gpurec("counters", session.path).stdout


@host
def test_a_source_that_is_too_large_is_not_shown_in_part(session):
    amd(session, f"{LOAD} {RUN}")
    os.truncate(shutil.copy(PROGRAMS / "amd_kernel.c", session.folder), (64 << 20) + 1)
    flags = ["--format=source", "--source-map", f"{as_built(PROGRAMS)}={session.folder}"]
    assert "amd_kernel.c cannot be read" in session.trace.read("counters", *flags)


@host
def test_timings_are_labelled(session):
    amd(session, f"{LOAD} {RUN}")
    assert "instrumented run" in session.trace.summary()["notes"][0]


@host
@pytest.mark.parametrize(
    "words",
    [
        "counters",
        "counters x --cflags",
        "counters x --format raw",
        "counters x --format lcov --json",
        "counters x --source-map nowhere",
        "run --counters true",
        "run --counters --keep 9s -- true",
        "run --counters --counters-kernels x -- true",
    ],
)
def test_bad_usage(session, words):
    assert session.gpurec(*words.split()).returncode == (125 if "run" in words else 2)


# ---- The plugin.


@host
@pytest.mark.parametrize("level", ["-O0 -g", "-O2"])
def test_ptxas_takes_the_plugins_output(session, level):
    source = [PROGRAMS / "collatz.cu", "-DKERNEL=first", *level.split(), *cflags(session)]
    tool(session, *DEVICE, *source, "-o", "first.ptx")
    ptx = (session.folder / "first.ptx").read_text()
    assert not re.search("__llvm_(cov|prf)|__prof|[.]extern", ptx)
    assert re.search(r"\.u64 __gpurec_counters_[0-9A-F]+\[13\]", ptx)
    assert ptx.count("activemask") == len(re.findall(r"\b(atom|red)\.", ptx)) >= 5
    if not Path(PTXAS).exists():
        pytest.skip("there is no ptxas")
    tool(session, PTXAS, "-Werror", "-arch=sm_90", "first.ptx", "-o", "first.cubin")


@host
def test_the_plugin_alone_changes_nothing(session):
    source = [PROGRAMS / "collatz.cu", "-DKERNEL=first", "-O2", "-o", "-"]
    assert tool(session, *DEVICE, *source, cflags(session)[-1]) == (FILES / "plain.ptx").read_text()


@host
def test_the_plugin_refuses_what_it_cannot_count(session):
    flags = [*cflags(session), "-Xarch_device", "-Wp,-fcoverage-mcdc"]
    done = session.run(*DEVICE, PROGRAMS / "collatz.cu", "-DKERNEL=first", *flags)
    assert done.returncode == 1 and "without MC/DC" in done.stderr


@host
def test_host_code_keeps_its_own_coverage(session):
    """With no GPU, the program gives up at its first call into CUDA."""
    if not (FILES / "runtime").exists():
        pytest.skip("built without the CUDA toolkit")
    env = {"LLVM_PROFILE_FILE": "host.%m.profraw", "CUDA_VISIBLE_DEVICES": ""}
    assert session.run(FILES / "runtime", FILES / "shared.so", env=env).returncode == 1
    tool(session, "llvm-profdata-22", "merge", *session.folder.glob("*.profraw"), "-o", "host")
    lcov = tool(
        session, "llvm-cov-22", "export", "-format=lcov", FILES / "runtime", "-instr-profile=host"
    )
    assert "FNDA:1,RunFirst" in lcov and "FNDA:0,RunSecond" in lcov


# ---- The CUDA backend. Tests with no marker run on the stand-in and, with --gpu, on a GPU.


@pytest.fixture
def play(request, session):
    real = request.config.getoption("--gpu")
    stand_in = {"LD_LIBRARY_PATH": f"{FILES / 'driver'}:{KIT / 'cupti'}"}

    def run(script, flags=("--counters",), mode=""):
        """A word with a + after it stands for that kernel's file."""
        words = re.sub(r"(\w+)\+", rf"{FILES}/\1.{'ptx' if real else 'sim'}", script).split()
        env = {} if real else stand_in | {"STAND_IN": mode}
        done = session.record([KIT / "counters_cuda", "context", "0", *words], flags, env=env)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.mark.parametrize(
    ("script", "launches"),
    [
        ("file first+ launch first 64", [64]),
        ("memory first+ launch first 64 unload memory first+ launch first 100", [64, 100]),
        ("library first+ launch first 64 unload library second+ launch second 7", [64, 7]),
        ("file first+ launch first 9 file first+ launch first 33", [9, 33]),
        ("file first+ launch first 64 check drain drain launch first 40", [64, 40]),
        ("library first+ launch first 64 destroy context 0 launch first 5", [64, 5]),
    ],
    ids=["exit", "reload", "libraries", "twice", "drains", "context"],
)
def test_counts_equal_those_of_the_cpu(session, play, script, launches):
    play(script)
    assert collatz(profile(session)) == reference(*launches)


def test_divergence_and_code_that_never_ran(session, play):
    assert play("file first+ launch first 80 check").stdout == f"{reference(80)[1]}\n"
    counts = profile(session)
    assert row(counts, HEADER, "int steps = 0")["lane_use"] == 64 / 80
    assert row(counts, HEADER, "3 * n + 1")["lane_use"] < 0.5
    assert counts["hottest"][0]["count"] == reference(80)[1] + 80
    assert line_of(HEADER, "if (IS_ODD") in [spot["line"] for spot in counts["divergent"]]
    assert [(spot["line"], spot["last_line"]) for spot in counts["never_ran"]] == [
        (line_of(HEADER, "if (n > ~0UL"), line_of(HEADER, "return -1") + 1),
        (line_of(HEADER, "Unused"),) * 2,
    ]
    source = session.trace.read(
        "counters", "--format", "source", "--file", "collatz.h", *source_map()
    )
    assert re.search(r"\n +80 +80% +\d+ +int steps = 0;\n", source) and "KERNEL" not in source
    text = session.trace.read("counters", *source_map())
    assert re.search(r"Never ran\n.*\ncollatz.h:\d+-\d+ +if \(n", text)


def test_the_profile_is_the_one_that_the_kit_was_rebuilt_with(session, play):
    """So on a GPU, this and the next show the whole round, with no clang there."""
    play("file first+ launch first 64")
    expected = (PROGRAMS / "first.proftext").read_text()
    assert session.trace.read("counters", "--format", "proftext").split() == expected.split()


@gpu
def test_the_guided_build_gives_the_same_results(play):
    script = "file plain+ launch first 999 check file guided+ launch first 999 check"
    assert play(script, flags=()).stdout.split() == [str(reference(999)[1])] * 2


@host
def test_a_rebuild_gets_the_weights(session, play):
    play("file first+ launch first 64")
    flags = [*cflags(session, "--profile", indexed(session)), "-Werror", "-O2", "-DKERNEL=first"]
    build = [*DEVICE, PROGRAMS / "collatz.cu", *flags, "-o", "-"]
    ir = tool(session, *build, "-emit-llvm", "-Xclang", "-disable-llvm-passes")
    threads, steps, odd = reference(64)
    for taken, not_taken in [(steps, threads), (odd, steps - odd)]:
        assert f'"branch_weights", i32 {taken + 1}, i32 {not_taken + 1}}}' in ir
    assert tool(session, *build) == (FILES / "guided.ptx").read_text()
    assert (FILES / "guided.ptx").read_text() != (FILES / "plain.ptx").read_text()


@host
def test_llvm_cov_and_genhtml_take_the_exports(session, play):
    play("file first+ launch first 64 file second+ launch second 7 file shapes+ launch shapes 64")
    _, steps, odd = reference(64, 7)
    words = [export(session, "covmap", "device.o"), "-instr-profile", indexed(session)]
    show = ["show", "-show-branches=count", "-show-expansions"]
    moved = f"-path-equivalence={as_built(PROGRAMS)},{PROGRAMS}"
    shown = tool(session, "llvm-cov-22", *show, moved, *words)
    assert f"[True: {odd}, False: {(steps - odd) // 10 / 100}k]" in shown

    ours = lcov_lines(export(session, "lcov", "device.info").read_text())
    theirs = lcov_lines(tool(session, "llvm-cov-22", "export", "-format=lcov", *words))
    assert {path: lines for path, (lines, _) in ours.items()} == {
        path: lines for path, (lines, _) in theirs.items()
    }
    header = as_built(HEADER)
    # Within a macro, llvm-cov adds different branches together.
    loop, macro = str(line_of(HEADER, "while")), str(line_of(HEADER, "if (IS_ODD"))
    assert {(loop, "71"), (loop, str(steps))} < {*ours[header][1]} & {*theirs[header][1]}
    in_macro = sorted(int(count) for line, count in ours[header][1] if line == macro)
    assert in_macro == [0, odd, odd, steps - odd]
    info = session.folder / "device.info"
    info.write_text(info.read_text().replace(f"SF:{as_built(PROGRAMS)}", f"SF:{PROGRAMS}"))
    page = tool(session, "genhtml", "--branch-coverage", "device.info", "-o", "html")
    assert f"of {sum(len(lines) for lines, _ in ours.values())} lines" in page


def test_nothing_is_drained_unless_asked(session, play):
    play("file first+ launch first 64 check drain", flags=())
    assert "gpurec run --counters" in session.gpurec("counters", session.path).stderr


def test_a_fault_is_a_note_and_earlier_counts_are_kept(session, play):
    play("file first+ launch first 64 check drain fault first")
    whole = report(session)
    assert collatz(whole["profiles"][0]) == reference(64)
    assert any("could not be copied" in note for note in whole["notes"])


@host
@pytest.mark.parametrize("mode", ["private_load", "opaque_kernels"])
def test_either_way_to_a_librarys_module_is_enough(session, play, mode):
    play("library first+ launch first 64", mode=mode)
    assert collatz(profile(session)) == reference(64)


@host
def test_a_module_that_cannot_be_found_is_a_note(play):
    done = play("library first+ launch first 64", mode="private_load opaque_kernels")
    assert any("cannot follow" in message for message in messages(done))


@host
def test_a_shadow_shows_a_unit_that_was_never_loaded(session, play):
    if not (FILES / "spare_host.sim").exists():
        pytest.skip("built without the CUDA toolkit")
    play("host spare_host+ file first+ launch first 64")
    assert calls(profile(session)).items() >= {"first": 64, "spare": 0}.items()


@host
def test_a_shadow_of_a_loaded_unit_doubles_nothing(session, play):
    if not (FILES / "spare_host.sim").exists():
        pytest.skip("built without the CUDA toolkit")
    play("host spare_host+ file spare+ launch spare 64")
    assert collatz(profile(session)) == reference(64)


@host
@pytest.mark.parametrize(
    ("mode", "expected"),
    [("", [("sm_90", 2, 71)]), ("mixed", [("sm_80", 1, 7), ("sm_90", 1, 64)])],
)
def test_every_gpu_is_drained_and_the_current_one_stays(session, play, mode, expected):
    play("library first+ launch first 64 context 1 launch first 7 drain", mode=mode)
    found = report(session)["profiles"]
    assert [(one["architecture"], one["devices"], calls(one)["first"]) for one in found] == expected


@host
def test_a_stuck_kernel_does_not_hold_the_exit(play):
    done = play("file first+ launch first 64", mode="stuck")
    assert any("still busy at exit" in message for message in messages(done))


@gpu
def test_units_a_shared_library_and_a_reset_in_the_runtime(session):
    command = [FILES / "runtime", FILES / "shared.so"]
    done = session.record(command, ["--counters"], env={"LLVM_PROFILE_FILE": "host.%m.profraw"})
    assert done.returncode == 0, done.stderr
    counts = profile(session)
    assert collatz(counts) == reference(64, 32, 40, 7)
    assert calls(counts).items() >= {"first": 96, "shared": 40, "second": 7, "spare": 0}.items()
    assert len(list(session.folder.glob("host.*.profraw"))) == 2


# ---- SASS metrics. The stand-in's counts are made up; see stand_ins/cuda/modules/sass.cpp.

SASS = ("--counters", "sass")


def lines_by_file(counts):
    return {
        file["path"]: [(line["line"], line["count"], line["lane_use"]) for line in file["lines"]]
        for file in counts["files"]
    }


@host
def test_instructions_become_lines(session, play):
    play("file first+ launch first 64 drain launch first 32 unload", SASS)
    counts = profile(session)
    lines = [(7, 96, 1), (9, 480, 200 / 640), (10, 0, None)]
    assert lines_by_file(counts) == {"/source/first.py": lines}
    assert calls(counts) == {"first": 96}
    spots = [
        [spot["line"] for spot in counts[key]] for key in ("hottest", "divergent", "never_ran")
    ]
    assert spots == [[9, 7], [9], [10]]
    assert "record without --counters sass" in session.trace.read("summary")
    assert session.trace.rows("SELECT line, threads, lane_use FROM device_counters") == lines
    assert "DA:9,480" in session.trace.read("counters", "--format", "lcov")
    refused = session.gpurec("counters", session.path, "--format", "proftext")
    assert refused.returncode == 1 and "--format lcov" in refused.stderr


@host
def test_source_that_has_moved_is_found_and_stays_text(session, play):
    play("file first+ launch first 64", SASS)
    assert "--source-map" in session.trace.read("counters", "--format", "source")
    (session.folder / "first.py").write_text("\n" * 8 + "\x1b[2Jwork()\n\n")
    moved = ["--source-map", f"/source={session.folder}"]
    for form in ("text", "source"):
        text = session.trace.read("counters", "--format", form, *moved)
        assert re.search(r"320 +31% .*\[2Jwork\(\)", text) and "\x1b" not in text


@host
def test_the_filter_leaves_other_kernels_alone(session, play):
    both = "file first+ launch first 64 file second+ launch second 32"
    play(f"{both} {both}", (*SASS, "--counters-kernels", "nothing,irs"))
    assert calls(profile(session)) == {"first": 128}


@host
def test_stalls_are_kept_for_the_named_kernels_which_are_still_timed(session, play):
    both = "file first+ launch first 64 file second+ launch second 32"
    play(f"{both} drain {both}", ("--counters", "stalls", "--counters-kernels", "irs"))
    assert session.trace.rows("SELECT file, line, stall, samples FROM device_counters") == [
        ("/source/first.py", 7, "wait", 2 * 15),
        ("/source/first.py", 9, "long_scoreboard", 2 * 2147),
        ("/source/first.py", 9, "wait", 2 * 39),
    ]
    assert session.trace.ops() == {("first", "done"): 2, ("second", "done"): 2}
    assert "instrumented" not in session.trace.read("summary")
    for form in ("lcov", "proftext", "covmap"):
        refused = session.gpurec("counters", session.path, "--format", form)
        assert refused.returncode == 1 and "--format source" in refused.stderr


@host
def test_stalls_without_permission_leave_the_program_alone(session, play):
    done = play("file first+ launch first 64 check", ("--counters", "stalls"), "unprivileged")
    assert done.stdout == "1696\n" and done.stderr.count("allow GPU profiling") == 1


@host
@pytest.mark.parametrize(
    ("mode", "remedy"), [("unprivileged", "allow GPU profiling"), ("no_lines", "-lineinfo")]
)
def test_sass_trouble_comes_with_its_remedy(session, play, mode, remedy):
    assert play("file first+ launch first 64 check", SASS, mode).stdout == "1696\n"
    done = session.gpurec("counters", session.path)
    assert remedy in done.stdout + done.stderr


@gpu
def test_an_nvcc_kernel_is_counted_with_no_rebuild(session):
    source = PROGRAMS / "nvcc_kernel.cu"
    tool(session, "nvcc", "-arch=native", "-lineinfo", source, "-o", "program")
    assert session.record(["./program"], SASS).returncode == 0
    counts = profile(session)
    assert calls(counts) == {"collatz(int volatile*)": 64}
    assert row(counts, source, "steps[threadIdx.x] =")["count"] == reference(64)[1]
    assert row(counts, source, "steps[threadIdx.x] =")["lane_use"] < 0.5


@gpu
def test_a_triton_kernel_is_annotated_line_by_line(session):
    source = PROGRAMS / "triton_kernel.py"
    done = session.record([sys.executable, source], (*SASS, "--counters-kernels", "repeat"))
    assert done.returncode == 0, done.stderr
    counts = profile(session)
    assert calls(counts) == {"repeat": 256}
    assert row(counts, source, "offsets =")["count"] == 256
    assert row(counts, source, "tl.load")["count"] == 256 * 3
    assert re.search(
        r"768 +100% +\d+ +values =", session.trace.read("counters", "--format", "source")
    )
