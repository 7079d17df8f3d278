"""What is particular to profiles from AMD's GPUs."""

import json
import re

import pytest
from foreign import SAMPLES, database, notes, refusal, span, write
from harness import ROOT, Trace
from public_traces import PUBLIC, public

OF_NVIDIA = re.compile("cuda|nvidia|nvlink|nvtx|tensor core|tf32|cublas|multiproc", re.IGNORECASE)


def kineto(session, items, gpus=1, **header):
    listed = [
        {"id": ordinal, "name": "AMD Instinct", "numSms": 304, "computeMajor": 9}
        for ordinal in range(gpus)
    ]
    # Kineto writes its header first, but a tool that sorts the keys does not.
    document = {"traceEvents": items, "schemaVersion": 1, "deviceProperties": listed, **header}
    return write(session, json.dumps(document).encode())


def work(device, ts, category="kernel", name="k", **args):
    return span(category, name, ts, pid=device, device=device, stream=0, **args)


def tensor(ordinal, ts):
    args = {"Device Id": ordinal, "Device Type": 6, "Addr": 64 * ts, "Bytes": 8}
    return {"ph": "i", "name": "[memory]", "pid": 70, "tid": 70, "ts": ts, "args": args}


def ordinals(trace, table):
    return trace.rows(
        f"SELECT ordinal, d.multiprocessors FROM {table} t JOIN devices d ON d.id = t.device_id "
        "ORDER BY t.id"
    )


# ---- Kineto.


@pytest.mark.parametrize(
    ("gpus", "nodes", "with_memory", "expected"),
    [
        (1, [2], [0], [0]),
        (1, [7], [], [0]),  # The others are hidden.
        (8, [5], [3], [3]),
        (4, [2, 3, 4, 5], [], [0, 1, 2, 3]),
        (8, [2, 4], [0, 2], [0, 2]),  # One GPU's node is the other's ordinal.
        (8, [9], [], [9]),  # Nothing tells which it is.
    ],
)
def test_a_gpu_is_one_device_whatever_its_node(session, gpus, nodes, with_memory, expected):
    items = [work(node, 10 * at) for at, node in enumerate(nodes, 1)]
    items += [tensor(ordinal, at) for at, ordinal in enumerate(with_memory, 1)]
    trace = kineto(session, items, gpus)
    assert trace.rows("SELECT ordinal, api, compute_capability FROM devices ORDER BY 1") == [
        (ordinal, "hsa", None) for ordinal in expected
    ]
    assert ordinals(trace, "gpu_ops") == [(ordinal, 304) for ordinal in expected]
    assert ordinals(trace, "allocations") == [(ordinal, 304) for ordinal in with_memory]
    assert notes(trace) == ""


def test_numbers_that_cannot_be_matched_are_said_to_be(session):
    trace = kineto(session, [work(2, 10), work(3, 20), tensor(0, 1)], gpus=8)
    assert "one GPU may be listed twice" in notes(trace)


def test_a_copy_to_the_host_is_its_gpus_though_it_has_the_cpus_number(session):
    items = [work(3, 10), work(0, 20, "gpu_memcpy", "Memcpy DtoH (Device -> Host)"), tensor(3, 1)]
    trace = kineto(session, items, gpus=8, **{"rocprofiler-sdk_version": 1.0})
    assert ordinals(trace, "gpu_ops") == [(3, 304), (3, 304)]


def test_work_is_read_by_the_call_that_launched_it_and_only_once(session):
    shape = {"grid": [1000, 4, 1], "block": [256, 2, 1]}
    calls = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel", "hipModuleLaunchKernel"]
    items = [
        span("cuda_runtime", "hipMemcpyWithStream", 90, pid=70, correlation=9, kind="2"),
        work(2, 91, "gpu_memcpy", "Memcpy DtoD (Device -> Device)", correlation=9, kind="DtoD"),
    ]
    for at, call in enumerate(calls, 1):
        items.append(work(2, 10 * at + 2, correlation=at, **shape))
        items.append(span("cuda_runtime", call, 10 * at, pid=70, correlation=at))
    trace = kineto(session, items)
    assert session.gpurec("export", "file", "--format", "chrome", "-o", "own.json").returncode == 0
    for each in (trace, Trace(session, "own.json")):
        assert each.rows("SELECT name, grid_x, grid_y, destination FROM gpu_ops") == [
            ("k", 4, 2, None),
            ("k", 4, 2, None),
            ("k", 1000, 4, None),
            ("Memcpy DtoH (Device -> Host)", None, None, "host"),
        ]


@public
def test_a_published_trace_from_an_mi300(session):
    trace = Trace(session, *(PUBLIC / "tracelens/mi300").glob("*.gz"))
    assert trace.rows("SELECT ordinal, name, multiprocessors FROM devices") == [
        (0, "AMD Instinct MI300X VF", 304)
    ]
    assert trace.rows(
        "SELECT grid_x, block_x, count(*) FROM gpu_ops WHERE name LIKE 'Cijk%' GROUP BY 1"
    ) == [(192, 256, 4), (239, 256, 1), (288, 256, 21)]


# ---- rocprofv3.


@pytest.mark.parametrize("beneath", ["node", "pmc_1/node"])
def test_the_folder_that_rocprofv3_was_given_opens(session, beneath):
    write(session, b"{}", "out/config.json")
    write(session, b"done", "out/logs/rank0.txt")
    for sheet in SAMPLES.glob("70_*.csv"):
        write(session, sheet.read_bytes(), f"out/{beneath}/{sheet.name}")
    trace = Trace(session, "out")
    assert trace.rows("SELECT count(*), d.name FROM gpu_ops, devices d") == [(2, "Test GPU")]
    assert notes(trace) == ""


def test_the_folders_of_several_hosts_are_one_job_and_never_join_a_folders_own_traces(session):
    for host in "ab":
        (session.folder / "out" / host).mkdir(parents=True)
        later = f"UPDATE rocpd_kernel_dispatch_ab SET end = end + {ord(host)};"
        database(session, "rocpd.sql", later, f"out/{host}/70_results.db")
    trace = Trace(session, "out")
    assert trace.rows("SELECT path FROM runs") == [(f"out/{host}/70_results.db",) for host in "ab"]
    assert "if they are of different runs, name one folder" in notes(trace)
    write(session, (SAMPLES / "kineto.json").read_bytes(), "out/mine")
    assert Trace(session, "out").rows("SELECT path FROM runs") == [("out/mine",)]


def test_traces_that_are_deep_hidden_or_behind_a_link_are_not_looked_for(session):
    for folder in ["out/1/2/3/4", "out/.cache", "elsewhere"]:
        write(session, (SAMPLES / "rocprofv3.json").read_bytes(), f"{folder}/70_results.json")
    (session.folder / "out/link").symlink_to("../elsewhere")
    assert "out holds no traces" in refusal(Trace(session, "out"))


def test_no_event_without_an_agent_makes_a_gpu_of_the_cpu(session):
    trace = database(
        session,
        "rocpd.sql",
        """DELETE FROM rocpd_memory_allocate_ab WHERE type = 'ALLOC';
        UPDATE rocpd_memory_copy_ab SET src_agent_id = NULL;""",
    )
    assert trace.rows("SELECT name FROM devices") == [("Test GPU",)]
    assert trace.rows("SELECT op, device_id FROM scratch") == [("free", None)]


# ---- Remedies.


@pytest.mark.parametrize(
    ("sample", "finding"),
    [
        ("pairs/allocation-slow", "allocation"),
        ("pairs/graph-slow", "launch_bound"),
        ("pairs/overlap-slow", "exposed_copies"),
        ("pairs/sync-slow", "sync"),
        ("hardware/layout-slow", "layout_conversions"),
        ("hardware/tensor_cores-slow", None),
    ],
)
def test_the_same_pytorch_job_on_an_amd_gpu_gets_no_advice_for_nvidias(session, sample, finding):
    recorded = ROOT / f"tests/samples/{sample}.gpurec"
    assert session.gpurec("export", recorded, "--format", "chrome", "-o", "a.json").returncode == 0
    text = (session.folder / "a.json").read_text().replace("NVIDIA H100", "AMD Instinct")
    trace = write(session, re.sub(r'"cu(?=[A-Z])', '"hip', text).encode())
    findings = {each["id"]: each["remedy"] for each in trace.summary()["findings"]}
    assert finding in findings if finding else "no_tensor_cores" not in findings
    assert not OF_NVIDIA.search(" ".join(findings.values())), findings
