"""gpurec.record after CUDA has started, twice, then torch.profiler, then record again."""

import gpurec
import torch

x = torch.randn(1024, 1024, device="cuda")
x @ x
for name in "ab":
    with gpurec.record(f"{name}.gpurec", force=True):
        for _ in range(10):
            with gpurec.zone("product"):
                x @ x
    print(
        name,
        sum(k["count"] for k in gpurec.open(f"{name}.gpurec").summary()["kernels"]),
        flush=True,
    )
with torch.profiler.profile() as profile:
    for _ in range(10):
        x @ x
    torch.cuda.synchronize()
print(
    "torch.profiler",
    [(e.name[:20], e.device_time) for e in profile.events() if e.device_type.name == "CUDA"][:11],
    flush=True,
)
with gpurec.record("c.gpurec", force=True):
    x @ x
print("ok")
