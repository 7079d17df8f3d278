"""How near the hardware's limits: on recordings from an H100, and on torch.profiler's files."""

import gzip
import json
import re

import hardware
import pytest
from harness import ROOT
from samples import public, recording, sample

pytestmark = pytest.mark.host

# What FlopCounterMode gave for one step on that GPU.
COUNTED = {"transformer": 8_658_654_068_736, "resnet": 6_220_563_873_792}
VIT = "tracelens/h100/Falconsai_nsfw_image_detection__1016002.json.gz"
QWEN = "tracelens/h100/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz"


def stored(session, name):
    return sample(session, f"hardware/{name}")


@pytest.mark.parametrize(("name", "kernels"), [("copy", 1), ("product", 1), ("mixed", 7)])
def test_each_kernel_has_the_metrics_that_ncu_measured(session, name, kernels):
    launches = json.loads((ROOT / f"tests/samples/hardware/{name}-ncu.json").read_text())
    hardware.check_against_ncu(stored(session, name), launches, kernels)


def test_a_line_has_its_kernels_metrics_and_what_came_before_the_samples_has_none(session):
    trace = stored(session, "mixed")
    kernels, lines = hardware.by(trace, "kernel"), hardware.by(trace, "line")
    for kernel, number in trace.rows(
        "SELECT name, own_line FROM gpu_ops WHERE family = 'product' GROUP BY 1, 2"
    ):
        (line,) = (figures for name, figures in lines.items() if f".py:{number} " in name)
        assert line["tensor_active"] == pytest.approx(kernels[kernel]["tensor_active"], abs=0.02)
    early = [figures for name, figures in kernels.items() if "distribution_" in name]
    assert early and all(figures["dram_bytes_per_s"] is None for figures in early)
    assert re.search(r"2,9\d\d ±\d+ +0% ±\d .*neg_kernel", trace.read("summary"))


def test_few_samples_say_less_and_a_part_of_the_kernels_says_nothing(session):
    trace = stored(session, "mixed")
    whole = hardware.by(trace, "kernel")
    for steps in ("2000-2030", "2000-2100", "2000-2400"):
        for name, figures in hardware.by(trace, "kernel", "--steps", steps).items():
            for key in ("dram_bytes_per_s", "tensor_active"):
                if figures[key] is not None:
                    errors = figures[f"{key}_error"] + whole[name][f"{key}_error"]
                    assert figures[key] == pytest.approx(whole[name][key], abs=errors), name
    assert not any(
        row["tensor_active"] for row in hardware.by(trace, "kernel", "--name", "nvjet").values()
    )


def test_nvmls_samples_give_the_devices_means(session):
    summary = stored(session, "nvml").summary()
    assert 2.5e12 < summary["devices"][0]["hardware"]["dram_bytes_per_s"] < 3.35e12
    assert "another tool holds its counters" in summary["notes"][0]


@pytest.mark.parametrize("name", COUNTED)
def test_flops_are_those_that_pytorch_counted(session, name):
    trace = stored(session, name)
    hardware.check_flops(trace, COUNTED[name], 6)
    summary = trace.summary()
    peak = 132 * 4096 * 1.98e9
    assert summary["devices"][0]["hardware"]["flops_utilization"] == pytest.approx(
        COUNTED[name] / (summary["steps"]["mean_ns"] / 1e9) / peak, rel=1e-3
    )
    assert max(row["share_of_peak"] or 0 for row in hardware.by(trace, "kernel").values()) < 1


def test_modules_have_their_flops(session):
    modules = hardware.by(stored(session, "transformer"), "module")
    assert modules["layers.1.linear1"]["flops"] == 6 * 3 * (2 * 32 * 1024 * 1024 * 4096)
    assert modules["layers.1.norm1"]["flops"] is None
    text = stored(session, "transformer").read("summary", "--by", "module")
    assert re.search(r"\d\d% .*linear1 ×3", text.partition("of peak")[2])


def test_kinetos_shapes_and_types_give_flops_and_bytes(session):
    rows = """SELECT z.name, flops, other_flops, operand_bytes FROM gpu_ops o
              JOIN zones z ON z.id = o.zone_id WHERE operand_bytes ORDER BY o.start_ns DESC"""
    first = {name: tuple(figures) for name, *figures in public(session, VIT).rows(rows)}
    pixels, weights, patches = 4 * 3 * 224 * 224, 768 * 3 * 16 * 16, 4 * 14 * 14
    assert first["aten::cudnn_convolution"] == (
        2 * patches * weights,
        None,
        2 * (pixels + weights + patches * 768),
    )
    assert first["aten::_flash_attention_forward"][0] == 4 * 4 * 12 * 197 * 197 * 64
    assert first["aten::gelu"] == (None, 8 * 4 * 197 * 3072, 4 * 4 * 197 * 3072)


def test_causal_attention_counts_in_full_and_runs_at_half_that_rate(session):
    trace = public(session, QWEN)
    ((name, flops, time),) = trace.rows(
        """SELECT name, sum(flops), sum(end_ns - start_ns) FROM gpu_ops
           WHERE family = 'attention' AND flops"""
    )
    assert flops == 24 * 4 * 16 * 16 * 559 * 559 * 64
    assert hardware.by(trace, "kernel")[name]["flops_per_s"] == pytest.approx(
        flops / 2 / time * 1e9
    )


def test_occupancy_is_kinetos_wherever_a_kernel_fills_the_gpu(session):
    trace = public(
        session, "kineto/samples/resnet50_num_workers_4/worker0.1623212756351.pt.trace.json.gz"
    )
    events = json.loads(gzip.decompress(trace.paths[0].read_bytes()))["traceEvents"]
    theirs = [
        event["args"]
        for event in sorted(
            (event for event in events if event.get("cat") == "Kernel"),
            key=lambda event: event["ts"],
        )
    ]
    ours = trace.rows(
        "SELECT occupancy, waves FROM gpu_ops WHERE kind = 'kernel' ORDER BY start_ns"
    )
    pairs = {
        (round(100 * occupancy), args["est. achieved occupancy %"])
        for (occupancy, waves), args in zip(ours, theirs, strict=True)
        if waves >= 1 and args["shared memory"] < 48 << 10  # Past that, Kineto says 0.
    }
    assert len(pairs) > 3 and not {(a, b) for a, b in pairs if abs(a - b) > 1}


def test_amds_gpus_have_flops_and_no_peak(session):
    trace = public(session, "tracelens/mi300/gaunernst_bert-small-uncased__1016001.json.gz")
    figures = hardware.by(trace, "kernel").values()
    assert any(row["flops"] for row in figures)
    assert not any(row["share_of_peak"] or row["occupancy"] for row in figures)


@pytest.mark.parametrize("name", hardware.PLANTED)
def test_a_planted_waste_is_found_with_its_saving(session, name):
    slow = stored(session, f"{name}-slow")
    saving, _ = hardware.check_planted(name, slow, stored(session, f"{name}-mended"))
    answer = json.loads(slow.read("predict", "--json", "--fix", hardware.PLANTED[name]))
    assert answer["replayed_ns"] - answer["predicted_ns"] == pytest.approx(saving, rel=0.01)


def test_an_earlier_recording_of_a_busy_gpu_has_families_occupancy_and_a_finding(session):
    trace = recording(session, "resnet-healthy")
    summary = trace.summary()
    families = {row["name"]: row["total_ns"] for row in summary["families"]}
    assert families["norm"] / sum(families.values()) == pytest.approx(0.44, abs=0.02)
    assert families.get("other", 0) < 0.01 * sum(families.values())
    assert [row["id"] for row in summary["findings"]] == ["fusion"]
    assert trace.value("SELECT count(*) FROM gpu_ops WHERE family NOT NULL AND waves IS NULL") == 0


def test_a_planted_dependent_load_comes_first(session):
    trace = stored(session, "stalls")
    hardware.check_stalls(trace)
    moved = f"--source-map=/srv/jobs={ROOT / 'tests/e2e/programs/jobs'}"
    for form in ("text", "source"):
        text = trace.read("counters", "--format", form, moved)
        assert re.search(r"96% +long_scoreboard 99% .*The planted load", text)
