"""The SDK's adapters and the example runtime, on each API."""

import pytest
from harness import KIT, Trace

# Each "round" zone against the kernel that it was put round.
MARGINS = """
WITH z AS (SELECT *, row_number() OVER (ORDER BY id) AS n FROM zones WHERE name = 'round'),
     k AS (SELECT *, row_number() OVER (ORDER BY start_ns) AS n FROM gpu_ops WHERE name = 'tick')
SELECT count(*), count(DISTINCT z.stream), min(k.start_ns - z.start_ns), min(z.end_ns - k.end_ns)
FROM z JOIN k USING (n)"""


def test_the_adapter_conforms(session, backend):
    done = session.run(KIT / f"sdk_{backend.name}", "conformance", env=backend.env)
    assert done.returncode == 0, done.stderr


def test_the_opencl_adapter_says_why_it_refuses_a_queue(session, opencl):
    plain, out_of_order, null = session.run(KIT / "sdk_opencl", env=opencl.env).stdout.splitlines()
    assert plain.endswith("create it with CL_QUEUE_PROFILING_ENABLE")
    assert out_of_order.endswith("without CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE")
    assert "not a command queue" in null


@pytest.mark.host
def test_the_cuda_adapter_names_the_drivers_error(session, cuda):
    said = session.run(KIT / "sdk_cuda", "refused", env=cuda.env).stdout
    assert "before a capture begins (CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)" in said


@pytest.mark.alone  # Clocks do not match this closely while programs take turns on the GPU.
@pytest.mark.parametrize("scene", ["busy", "captured", "built"])
def test_a_thousand_zones_each_enclose_their_own_kernel(session, cuda, scene, request):
    done = session.record([KIT / "sdk_cuda", scene], env=cuda.env)
    assert done.returncode == 0, done.stderr
    assert session.trace.summary()["lost"] == 0
    assert session.trace.rows(
        """SELECT count(DISTINCT z.start_ns), min(z.state), count(p.id),
                  coalesce(min(p.start_ns <= z.start_ns AND p.end_ns >= z.end_ns), 1)
           FROM zones z LEFT JOIN zones p ON p.id = z.parent_id WHERE z.name = 'round'"""
    ) == [(1000, "done", 0 if scene == "busy" else 1000, 1)]

    ((count, streams, before, after),) = session.trace.rows(MARGINS)
    print(f"{scene}: zones begin {before} ns or more before, and end {after} ns or more after")
    assert (count, streams) == (1000, 1)
    # The stand-in's clock is the host's, on which a loaded machine can hold up any calibration.
    if request.config.getoption("--gpu"):
        assert before >= -5000 and after >= -5000


STREAM_NUMBERS = """
SELECT DISTINCT device_id, stream FROM gpu_ops
UNION SELECT device_id, stream FROM zones WHERE kind = 'gpu'
UNION SELECT (SELECT min(id) FROM devices), stream FROM queue_events
UNION SELECT (SELECT min(id) FROM devices), stream FROM labels WHERE name = 'main'"""


@pytest.mark.parametrize("flags", [[], ["--overhead", "5%"]])
def test_a_stream_has_one_number_in_all_tables(session, backend, flags):
    done = session.record([KIT / f"sdk_{backend.name}", "numbered"], flags, env=backend.env)
    assert done.returncode == 0, done.stderr
    trace = session.trace
    for table in ("gpu_ops", "zones", "queue_events", "labels", "devices"):
        assert trace.value(f"SELECT count(*) FROM {table}") == 1, table
    assert trace.rows(STREAM_NUMBERS) == [(1, int(done.stdout))]
    assert [device["zones"] for device in trace.summary()["devices"]] == [None]


def test_with_no_backend_the_adapter_names_the_gpu_that_a_backend_would(session, backend):
    program = KIT / f"sdk_{backend.name}"
    assert session.record([program, "numbered"], env=backend.env).returncode == 0
    done = session.run(program, "numbered", "alone.gpurec", env=backend.env)
    assert done.returncode == 0, done.stderr
    alone = Trace(session, "alone.gpurec")
    gpu = "SELECT ordinal, name, uuid FROM devices"
    assert alone.rows(gpu) == session.trace.rows(gpu)
    assert alone.rows(STREAM_NUMBERS) == [(1, int(done.stdout))] and int(done.stdout) > 0
    assert [device["zones"] for device in alone.summary()["devices"]] == [1]
