"""Runs torch.profiler beside gpurec, in the way that its argument names.

Each profile is saved as N.json. The zone "profiled" covers what the profiles should have.
"""

import contextlib
import itertools
import sys

way = sys.argv[1]
if way == "cuda_first":
    import on_cuda  # noqa: F401
if way != "record_after":
    import gpurec
import torch  # noqa: E402

numbers = itertools.count()


def profile(**options):
    def save(profiler):
        profiler.export_chrome_trace(f"{next(numbers)}.json")

    return torch.profiler.profile(on_trace_ready=save, **options)


class Job:
    def __init__(self):
        self.model = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda()
        self.batch = torch.randn(8, 128, 256, device="cuda")
        self.graph = None
        self.step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph):
            self.model(self.batch)

    def step(self):
        self.model.zero_grad()
        loss = self.model(self.batch).square().mean()
        loss.backward()
        if self.graph:
            self.graph.replay()
        loss.item()
        torch.cuda.synchronize()

    def profiled_steps(self, count=3):
        with gpurec.zone("profiled"):
            for _ in range(count):
                self.step()


if way == "profiler_first":
    with profile(), gpurec.zone("profiled"):
        Job().step()
    sys.exit()

job = Job()
if way == "record_after":
    with torch.profiler.profile():
        job.step()
    import gpurec

if way == "schedule":
    with profile(schedule=torch.profiler.schedule(wait=1, warmup=1, active=2)) as profiler:
        for step in range(12):
            job.profiled_steps(1) if step % 4 >= 2 else job.step()
            profiler.step()
elif way == "record_inside":
    with profile():
        job.step()
        with gpurec.record("run.gpurec"), torch.profiler.record_function("recorded"):
            job.profiled_steps()
        job.step()
elif way == "record_before":
    with gpurec.record("run.gpurec"):
        job.profiled_steps()
    with profile():
        job.profiled_steps()
else:
    with gpurec.record("run.gpurec") if way.startswith("record") else contextlib.nullcontext():
        for _ in range(2):
            job.step()
            torch.cuda._sleep(100_000_000)  # It is still running when the profile begins.
            with profile():
                job.profiled_steps()
        job.step()
