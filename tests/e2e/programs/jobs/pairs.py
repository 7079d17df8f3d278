"""Loops with one trouble each, and their mended twins. usage: pairs.py NAME slow|mended"""

import sys
import time

import torch

name, slow = sys.argv[1], sys.argv[2] == "slow"
STEPS = 24
# For a loop that meets the GPU's power limit, whose mean power takes two seconds to show.
MANY_STEPS = 200
torch.manual_seed(0)


def network(width, depth):
    layers = [m for _ in range(depth) for m in (torch.nn.Linear(width, width), torch.nn.GELU())]
    return torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)


def trainer(width=4096, depth=6):
    model = network(width, depth)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def train(x):
        loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return train


def rows(count, width=4096, device="cuda"):
    return torch.randn(count, width, dtype=torch.bfloat16, device=device)


def think(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def sync():
    train, x, losses = trainer(), rows(12288), []
    for _ in range(MANY_STEPS):
        think(0.002)
        loss = train(x)
        losses.append(loss.item() if slow else loss.detach())


def sync_each_layer():
    model, x = network(2048, 24), rows(2048, 2048)
    with torch.no_grad():
        for _ in range(STEPS):
            y = x * 2
            for layer in model:
                y = layer(y)
                if slow:
                    torch.cuda.synchronize()
            y.softmax(-1).sum(0).argmax()


def read_back():
    train, x, losses = trainer(), rows(24576), []
    for _ in range(MANY_STEPS // 2):
        loss = train(x).detach()
        losses.append(loss.cpu() if slow else loss)
        think(0.003)


def pageable():
    train, batch = trainer(), rows(8192, device="cpu")
    batch = batch if slow else batch.pin_memory()
    for _ in range(STEPS):
        train(batch.to("cuda", non_blocking=not slow))


def pageable_results():
    model, x = network(4096, 8), rows(4096)
    out = torch.zeros(4096, 4096, dtype=torch.bfloat16, pin_memory=not slow)
    with torch.no_grad():
        for _ in range(STEPS):
            out.copy_(model(x), non_blocking=not slow)


def overlap():
    train, batch = trainer(), rows(8192, device="cpu").pin_memory()
    more = rows(24576, device="cpu").pin_memory()
    buffers, side = [rows(24576), rows(24576)], torch.cuda.Stream()
    x, main = batch.cuda(), torch.cuda.current_stream()
    for step in range(MANY_STEPS):
        main.wait_stream(side)
        side.wait_stream(main)
        with torch.cuda.stream(main if slow else side):
            buffers[step % 2].copy_(more, non_blocking=True)
        train(x + buffers[1 - step % 2][:8192])


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 16 * 2 * STEPS

    def __getitem__(self, index):
        think(0.003)
        return torch.full((4096,), index / 1000, dtype=torch.bfloat16)


def loader():
    train, x = trainer(), rows(24576)
    for batch in torch.utils.data.DataLoader(Samples(), 16, num_workers=0 if slow else 6):
        train(x + batch.cuda().mean(0))


def graph(width=512, depth=24, wait=True):
    model, x = network(width, depth), rows(64, width)
    with torch.no_grad():
        model(x).argmax()
        captured = torch.cuda.CUDAGraph()
        if not slow:
            with torch.cuda.graph(captured):
                out = model(x).argmax()
        for _ in range(4 * STEPS):
            if slow:
                out = model(x).argmax()
            else:
                captured.replay()
            if wait:
                out.item()


def graph_ahead():
    graph(2048, 16, wait=False)


def allocation():
    train, x = trainer(), rows(12288)
    for _ in range(MANY_STEPS):
        train(x)
        if slow:
            torch.cuda.empty_cache()


def pinning():
    train, x, kept = trainer(), rows(2048), []
    for _ in range(STEPS):
        if slow or not kept:
            kept.append(torch.empty(1 << 25, dtype=torch.uint8, pin_memory=True))
        train(x)


def kernel():
    train, x = trainer(), rows(2048)
    for _ in range(2 * STEPS):
        torch.cuda._sleep(8_000_000 if slow else 4_000_000)
        train(x)


def kernel_past_the_host():
    model, x = network(4096, 2), rows(4096)
    with torch.no_grad():
        for _ in range(2 * STEPS):
            think(0.003)
            torch.cuda._sleep(12_000_000 if slow else 1_500_000)
            model(x)


def accumulation():
    model, x = network(2048, 4), rows(4096, 2048)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(10):
        for _ in range(4):
            loss = model(x).float().square().mean()
            loss.backward()
            if slow:
                loss.item()
        optimizer.step()
        optimizer.zero_grad()


def batches():
    train = trainer(2048, 4)
    for size in [8, 4096, 64, 1024, 3, 8192, 256, 64, 2048, 16] * 4:
        train(rows(size if slow else size + 1, 2048)).item()


globals()[name]()
torch.cuda.synchronize()
print("ok")
