"""What each profiler's format means, and how folders and `convert` take it."""

import gzip
import json
import re
import shutil
import tarfile

import pytest
from foreign import (
    KERNELS_CSV,
    KINETO,
    ROCPD_SCHEMAS,
    SAMPLES,
    database,
    events,
    notes,
    refusal,
    since_start,
    span,
    tables,
    tar,
    write,
)
from harness import Trace

# ---- What each format means.


def test_kineto_work_is_joined_to_its_call_operator_and_line(session):
    trace = write(session, KINETO)
    assert since_start(
        trace,
        """SELECT o.name, o.start_ns, o.end_ns, c.name AS c, z.name AS z,
        o.own_line, o.inherited, o.origin
        FROM gpu_ops o LEFT JOIN calls c ON c.id = o.call_id LEFT JOIN zones z ON z.id = o.zone_id
        WHERE o.kind != 'copy' AND o.name != 'late'""",
    ) == [
        ("Memset (Device)", 4000, 5000, None, None, None, 0, None),
        ("gemm", 39001, 49003, "cudaLaunchKernel", "aten::mm", 12, 0, "launch"),
        (
            "early",
            60000,
            62000,
            "cudaGraphLaunch",
            "autograd::engine::evaluate_function: MmBackward0",
            12,
            1,
            "replay",
        ),
    ]
    assert trace.rows(
        "SELECT grid_x, grid_y, block_x, registers, shared_bytes FROM gpu_ops WHERE name = 'gemm'"
    ) == [(8, 2, 128, 32, 0)]
    assert trace.rows("SELECT bytes, source, destination FROM gpu_ops WHERE kind = 'copy'") == [
        (4096, "pageable", "device")
    ]
    assert trace.rows(
        """SELECT function, file FROM frames JOIN gpu_ops USING (stack_id) WHERE name = 'gemm'
        ORDER BY depth"""
    ) == [
        ("<built-in method mm of type object>", None),
        ("forward", "torch/nn/modules/linear.py"),
        ("step", "train.py"),
    ]
    assert trace.value("SELECT stream FROM calls WHERE name = 'cudaStreamSynchronize'") == 7


def test_kineto_steps_shapes_ranks_and_devices(session):
    trace = write(session, KINETO)
    assert since_start(trace, "SELECT kind, name, time_ns FROM marks") == [
        ("step", "ProfilerStep#5", 0)
    ]
    assert trace.rows(
        "SELECT kind, name, is_operator, detail FROM zones WHERE tid = 50 ORDER BY start_ns"
    ) == [
        ("host", "ProfilerStep", 0, None),
        ("host", "aten::mm", 1, "[[2, 3], [3, 4]]"),
        ("gpu", "forward", 0, None),
    ]
    assert trace.rows("SELECT pid, rank, world_size, command FROM processes") == [
        (50, 2, 4, "python3")
    ]
    assert trace.rows(
        "SELECT ordinal, name, multiprocessors, api, clock_error_ns FROM devices"
    ) == [(1, "Test GPU", 4, "cuda", 1000)]
    assert notes(trace) == ""


def test_kineto_memory_counts_what_was_live_before_the_trace(session):
    trace = write(session, KINETO)
    assert trace.rows("SELECT peak_bytes, end_bytes FROM pools") == [(1512, 1212)]
    assert trace.value("SELECT bytes FROM allocation_failures") == 9000


def test_kineto_of_2021(session):
    stack = "/usr/lib/python3/torch/a.py(3): inner;main.py(9): <module>"
    trace = write(
        session,
        events(
            span("Operator", "ProfilerStep#1", 10, 20) | {"tid": "1"},
            span("Operator", "aten::add", 11, 5, **{"Call stack": stack}) | {"tid": "1"},
            span("Runtime", "cudaLaunchKernel", 12, correlation=4) | {"tid": "1"},
            span("Kernel", "add", 14, pid=0, correlation=4) | {"tid": "stream 7"},
        ),
    )
    assert trace.rows("SELECT name, stream, own_file, own_line FROM gpu_ops") == [
        ("add", 7, "main.py", 9)
    ]
    assert trace.rows("SELECT name, is_operator FROM zones ORDER BY start_ns") == [
        ("ProfilerStep", 0),
        ("aten::add", 1),
    ]


def test_an_id_that_is_used_again_goes_to_the_latest_call(session):
    trace = write(
        session,
        events(
            *[span("cuda_runtime", f"call{at}", at, 4, correlation=1) for at in (10, 20)],
            span("cuda_driver", "inner", 11, correlation=1),
            *[span("kernel", f"kernel{at}", at, correlation=1) for at in (15, 25)],
        ),
    )
    assert trace.rows(
        "SELECT o.name, c.name AS c FROM gpu_ops o JOIN calls c ON c.id = call_id"
    ) == [("kernel15", "call10"), ("kernel25", "call20")]


def test_chrome_events_in_any_order_nested_or_not(session):
    trace = Trace(session, SAMPLES / "chrome.json")
    assert since_start(
        trace,
        """SELECT z.name, p.name AS p, z.start_ns, z.end_ns FROM zones z LEFT JOIN zones p ON
        p.id = z.parent_id ORDER BY z.id""",
    ) == [
        ("request", None, 0, 25000),
        ("outer", None, 5000, 55000),
        ("inner", "outer", 5000, 55000),
        ("request", None, 15000, None),
        ("crossing", None, 45000, 65000),
    ]
    assert trace.rows("SELECT name, value FROM counter_values") == [
        ("queue.bytes", 1.5),
        ("queue", 2),
    ]
    assert trace.rows("SELECT name FROM marks UNION ALL SELECT name FROM labels") == [
        ("tick",),
        ("main",),
    ]
    assert "kept as unfinished (1)" in notes(trace) and "no GPU work" in notes(trace)


def test_files_with_different_bases_meet_on_one_clock(session):
    for name, base, at in [
        ("a", 1_700_000_000_000_000_000, 5_000_001),
        ("b", 1_700_000_005_000_000_000, 3),
        ("c", None, 1_700_000_005_000_006),
    ]:
        trace = json.loads(events(span("kernel", name, at))) | {"baseTimeNanoseconds": base}
        write(session, json.dumps(trace).encode(), f"ranks/{name}")
    assert since_start(
        Trace(session, "ranks"), "SELECT name, start_ns FROM gpu_ops ORDER BY 1"
    ) == [("a", 0), ("b", 2000), ("c", 5000)]


def test_nsys_keeps_processes_and_their_devices_apart(session):
    trace = database(session, "nsys.sql")
    assert trace.rows(
        """SELECT o.name, o.rank, d.name AS d, o.start_ns, c.name AS c, z.name AS z,
        z.detail, o.graph
        FROM gpu_ops o JOIN devices d ON d.id = o.device_id JOIN calls c ON c.id = o.call_id
        LEFT JOIN zones z ON z.id = o.zone_id ORDER BY o.start_ns"""
    ) == [
        ("gemm", 0, "First", 200, "cudaLaunchKernel", "aten::mm", "[[2, 3], [3, 4]]", None),
        ("gemm", 1, "Second", 210, "cudaLaunchKernel", "reduce", "NCCL", 2),
        ("Memcpy DtoH (Device -> Pinned)", 0, "First", 450, "cudaMemcpy", None, None, None),
    ]
    assert trace.rows("SELECT bytes, alloc_ns, free_ns FROM allocations") == [(512, 60, 700)]
    assert trace.rows("SELECT start_ns, end_ns FROM zones WHERE name = 'request'") == [(95, 900)]
    assert trace.rows("SELECT name FROM marks UNION ALL SELECT name FROM labels") == [
        ("done",),
        ("worker",),
    ]


@pytest.mark.parametrize(
    "form", ["json", "sorted json", "csv", "rocpd 3", "rocpd 4.0", "rocpd 4.1"]
)
def test_rocprofv3_tells_the_same_in_each_format(session, form):
    results = json.loads((SAMPLES / "rocprofv3.json").read_text())
    if form.startswith("rocpd"):
        trace = database(session, "rocpd.sql", ROCPD_SCHEMAS[form.split()[1]])
    elif form == "csv":
        trace = Trace(session, *SAMPLES.glob("70_*.csv"))
    else:
        trace = write(session, json.dumps(results, sort_keys=form != "json").encode())
    assert since_start(
        trace,
        """SELECT o.name, o.start_ns, o.end_ns, o.stream, c.name AS c, z.name AS z FROM gpu_ops o
        JOIN calls c ON c.id = o.call_id JOIN zones z ON z.id = o.zone_id""",
    ) == [
        ("add(float*)", 200, 301, 3, "hipLaunchKernel", "solve"),
        ("MEMORY_COPY_DEVICE_TO_HOST", 450, 553, 3, "hipMemcpy", "solve"),
    ]
    assert trace.rows(
        """SELECT grid_x, grid_y, block_x, registers, shared_bytes, local_bytes FROM gpu_ops
        WHERE kind = 'kernel'"""
    ) == [(17, 2, 64, 8, 256, 16)]
    assert trace.rows("SELECT ordinal, name, multiprocessors FROM devices") == [
        (0, "Test GPU", 304)
    ]
    assert trace.rows("SELECT op, bytes, use_once, device_id FROM scratch") == [
        ("alloc", 2048, 1, 1),
        ("free", 2048, 1, 1),
    ]
    assert trace.rows("SELECT pid, name FROM processes, marks") == [(70, "done")]
    assert notes(trace) == ""


def test_rpd_counts_blocks_and_leaves_barriers_out(session):
    trace = database(session, "rpd.sql")
    assert trace.rows(
        "SELECT o.name, grid_x, z.name AS z FROM gpu_ops o JOIN zones z ON z.id = zone_id"
    ) == [("gemm", 2, "solve")]
    assert "barriers and markers on the GPU's queues were skipped (1)" in notes(trace)


# ---- Folders and convert.


def test_a_folder_gives_each_run_once_and_says_what_it_passed_over(session):
    for name, content in {
        "a.json": KINETO,
        "a.json.gz": gzip.compress(KINETO),
        "b.nsys-rep": b"?",
        "c.json.gz": b"\x1f\x8b",
        "config.json": b"{}",
        "README": b"hello",
    }.items():
        write(session, content, f"runs/{name}")
    assert session.gpurec("convert", "runs/a.json", "-o", "runs").returncode == 0
    trace = Trace(session, "runs")
    assert trace.rows("SELECT path, (SELECT count(*) FROM gpu_ops) FROM runs") == [
        ("runs/a.gpurec", 5)
    ]
    assert sorted(re.findall(r"(\S+) was skipped", notes(trace))) == [
        "runs/a.json",
        "runs/a.json.gz",
        "runs/b.nsys-rep",
        "runs/c.json.gz",
    ]
    write(session, b"?", "reports/b.nsys-rep")
    assert "nsys export" in refusal(Trace(session, "reports"))


@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_an_archive_that_is_cut_says_so(session, tar_format):
    name = "d" * 90 + "/" + "f" * 90
    trace = write(
        session, tar({name: KINETO, "next": KERNELS_CSV}, tar_format).partition(b"next")[0]
    )
    assert trace.value("SELECT path FROM runs") == f"file/{name}"
    assert "files may be missing" in notes(trace) and not trace.summary()["complete"]


@pytest.mark.parametrize("sample", ["kineto.json", "chrome.json", "rocprofv3.json"])
def test_convert_keeps_every_row(session, sample):
    done = session.gpurec("convert", SAMPLES / sample)
    converted = sample.replace(".json", ".gpurec")
    assert done.returncode == 0 and f"next: gpurec summary {converted}" in done.stderr
    assert tables(Trace(session, converted)) == tables(Trace(session, SAMPLES / sample))


def test_one_busy_process_among_many_is_read_whole(session):
    pids = [*range(2, 22), *[1] * 20_000]
    trace = write(session, events(*(span("", "z", 2 * at, pid=pid) for at, pid in enumerate(pids))))
    lengths = "SELECT end_ns - start_ns, count(*), count(DISTINCT start_ns) FROM zones GROUP BY 1"
    assert trace.rows(lengths) == [(1000, len(pids), len(pids))]


def test_convert_replaces_nothing_unasked(session):
    shutil.copy(SAMPLES / "kineto.json", session.folder)
    write(session, b"mine", "kineto.gpurec")
    assert "--force" in refusal(Trace(session, "kineto.json"), "convert")
    assert "is being read" in refusal(
        Trace(session, "kineto.json", "--force", "-o", "./kineto.json"), "convert"
    )
    assert (session.folder / "kineto.json").read_bytes() == KINETO
    assert (session.folder / "kineto.gpurec").read_bytes() == b"mine"
    assert session.gpurec("convert", "--force", "kineto.json").returncode == 0
    assert "a gpurec trace already" in refusal(Trace(session, "kineto.gpurec"), "convert")
    assert (
        session.gpurec(
            "convert", "kineto.json", SAMPLES / "chrome.json", "-o", "x.gpurec"
        ).returncode
        == 2
    )
