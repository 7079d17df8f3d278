"""What must hold of the recordings of programs/jobs/hardware.py, live or stored."""

import csv
import json
from collections import defaultdict

import pytest

from scripts import PROGRAMS

NCU_METRICS = {
    "ns": "gpu__time_duration.sum",
    "bytes": "dram__bytes.sum",
    "tensor": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "occupancy": "sm__maximum_warps_per_active_cycle_pct",
    "waves": "launch__waves_per_multiprocessor",
}

# For each pair of loops: the finding that only the slow one has.
PLANTED = {
    "fusion": "fusion",
    "tensor_cores": "no_tensor_cores",
    "layout": "layout_conversions",
    "tiles": "tile_fit",
    "waves": "tile_fit",
    "occupancy": "low_occupancy",
}
FINDINGS = set(PLANTED.values())


def ncu_command(command):
    """Caches and clocks are left as the program has them, and no kernel is run twice."""
    flags = "--cache-control none --clock-control none --csv --page raw --print-units base"
    metrics = ["--metrics", ",".join(NCU_METRICS.values())]
    return ["ncu", *flags.split(), "--profile-from-start", "off", *metrics, *command]


def ncu_rows(output):
    """One for each launch."""
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]
    return [
        {key: float(row[name].replace(",", "")) for key, name in NCU_METRICS.items()}
        for row in rows
    ]


def by(trace, what, *flags):
    rows = json.loads(trace.read("summary", "--by", what, "--json", *flags))["rows"]
    return {row["name"]: row["hardware"] for row in rows}


def as_ncu_has_them(trace, launches):
    """By kernel. `launches` must be of the same kernels as the last in the trace."""
    names = trace.rows(
        f"""SELECT name FROM gpu_ops WHERE kind = 'kernel'
            ORDER BY start_ns DESC LIMIT {len(launches)}"""
    )
    kernels = defaultdict(list)
    for (name,), launch in zip(names, reversed(launches), strict=True):
        kernels[name].append(launch)
    figures = {}
    for name, its in kernels.items():
        time = sum(one["ns"] for one in its)
        mean = {key: sum(one[key] * one["ns"] for one in its) / time for key in NCU_METRICS}
        figures[name] = {
            "dram_bytes_per_s": sum(one["bytes"] for one in its) / time * 1e9,
            "tensor_active": mean["tensor"] / 100,
            "occupancy": mean["occupancy"] / 100,
            "waves": mean["waves"],
        }
    return figures


def check_against_ncu(trace, launches, kernels):
    """Within 10%, or 5 points of the peak where the value is small."""
    peak = trace.value("SELECT memory_bytes_per_s FROM devices")
    ours, theirs = by(trace, "kernel"), as_ncu_has_them(trace, launches)
    assert len(theirs) == kernels
    for name, expected in theirs.items():
        for key, points in (("dram_bytes_per_s", 0.05 * peak), ("tensor_active", 0.05)):
            assert ours[name][key] == pytest.approx(expected[key], rel=0.1, abs=points), (name, key)
        assert ours[name]["occupancy"] == pytest.approx(expected["occupancy"], abs=1e-4), name
        assert ours[name]["waves"] == pytest.approx(expected["waves"], abs=0.006), name


def check_flops(trace, counted, steps):
    assert trace.value("SELECT sum(flops) FROM gpu_ops") == steps * counted
    (device,) = trace.summary()["devices"]
    assert device["hardware"]["flops_per_step"] == pytest.approx(counted, rel=1e-9)


def check_planted(name, slow, mended):
    """Returns the predicted gain and the measured one."""
    before, after = slow.summary(), mended.summary()
    (finding,) = (row for row in before["findings"] if row["id"] in FINDINGS)
    assert finding["id"] == PLANTED[name] and "hardware.py" in finding["origin"]
    assert not FINDINGS & {row["id"] for row in after["findings"]}
    measured = before["steps"]["median_ns"] - after["steps"]["median_ns"]
    assert finding["saving_ns"] == pytest.approx(measured, rel=0.25)
    return finding["saving_ns"], measured


def check_stalls(trace):
    """For programs/jobs/chase.cu."""
    lines = (PROGRAMS / "jobs/chase.cu").read_text().splitlines()
    (planted,) = (index + 1 for index, line in enumerate(lines) if "planted load" in line)
    (profile,) = json.loads(trace.read("counters", "--json"))["profiles"]
    first = profile["hottest"][0]
    assert (first["line"], first["stalls"][0]["reason"]) == (planted, "long_scoreboard")
    assert [function["name"].split("(")[0] for function in profile["functions"]] == ["chase"]
    samples = sum(spot["count"] for spot in profile["hottest"])
    assert first["count"] > 0.9 * samples
    assert trace.value("SELECT sum(samples) FROM device_counters") == samples
