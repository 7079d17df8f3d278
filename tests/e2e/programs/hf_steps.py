"""A Hugging Face transformer with random weights: eager, compiled, or replayed from a graph."""

import sys

import torch
import transformers

config = transformers.LlamaConfig(
    vocab_size=1024,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    use_cache=False,
)
model = transformers.LlamaForCausalLM(config).cuda()
optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
tokens = torch.randint(1024, (4, 128), device="cuda")
mask = torch.ones(128, 128, dtype=torch.bool, device="cuda").tril()[None, None]
forward = torch.compile(model) if sys.argv[1] == "compiled" else model


def step():
    optimizer.zero_grad()
    loss = forward(tokens, attention_mask=mask).logits.square().mean()  # @forward
    loss.backward()  # @backward
    optimizer.step()  # @update


with torch.cuda.stream(torch.cuda.Stream()):
    for _ in range(3):
        step()
torch.cuda.synchronize()
run = step
if sys.argv[1] == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    run = graph.replay
torch.cuda.profiler.start()
for _ in range(5):
    run()
torch.cuda.synchronize()
