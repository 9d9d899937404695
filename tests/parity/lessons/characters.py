"""A character model from bare tensors: BatchNorm, its backward pass and SGD, all by hand."""

import torch
import torch.nn.functional as F
from course import compiled

torch.manual_seed(0)

words = ["alder", "aspen", "beech", "birch", "cedar", "hazel", "larch", "maple", "rowan", "willow"]
letters = ["."] + sorted(set("".join(words)))
number = {letter: i for i, letter in enumerate(letters)}
block, width, hidden, batch = 3, 4, 32, 24

X, Y = [], []
counts = torch.zeros((len(letters), len(letters)), dtype=torch.int32)
for word in words:
    context = [0] * block
    for letter in word + ".":
        X.append(context)
        Y.append(number[letter])
        counts[context[-1], number[letter]] += 1
        context = context[1:] + [number[letter]]
X, Y = torch.tensor(X), torch.tensor(Y)

P = (counts + 1).float()
P /= P.sum(1, keepdims=True)
print(f"bigram loss {-P[X[:, -1], Y].log().mean():.6f}")

C = torch.randn(len(letters), width)
W1 = torch.randn(block * width, hidden) * (5 / 3) / (block * width) ** 0.5
W2, b2 = torch.randn(hidden, len(letters)) * 0.1, torch.zeros(len(letters))
gain, shift = torch.ones((1, hidden)), torch.zeros((1, hidden))
running_mean, running_var = torch.zeros((1, hidden)), torch.ones((1, hidden))
parameters = [C, W1, W2, b2, gain, shift]
print(sum(p.nelement() for p in parameters), "parameters")
for p in parameters:
    p.requires_grad = True


@compiled
def forward(rows):
    embedded = C[X[rows]]
    before = embedded.view(embedded.shape[0], -1) @ W1
    mean, var = before.mean(0, keepdim=True), before.var(0, keepdim=True, unbiased=False)
    normal = (before - mean) * (var + 1e-5) ** -0.5
    h = torch.tanh(gain * normal + shift)
    logits = h @ W2 + b2
    return before, mean, var, normal, h, logits, F.cross_entropy(logits, Y[rows])


for step in range(60):
    rows = torch.randint(0, X.shape[0], (batch,))
    before, mean, var, normal, h, logits, loss = forward(rows)
    with torch.no_grad():
        running_mean = 0.9 * running_mean + 0.1 * mean
        running_var = 0.9 * running_var + 0.1 * var

    for p in parameters:
        p.grad = None
    for t in (before, h):
        t.retain_grad()
    loss.backward()

    if step % 10 == 0:
        dlogits = F.softmax(logits, 1).detach()
        dlogits[range(batch), Y[rows]] -= 1
        dlogits /= batch
        dnormal = gain * (1 - h**2) * (dlogits @ W2.T)
        dbefore = dnormal - dnormal.mean(0) - normal * (dnormal * normal).mean(0)
        dbefore *= torch.rsqrt(var + 1e-5)
        print("by hand:", torch.allclose(dbefore, before.grad, atol=1e-6))
        ratios = [(p.grad.std() / p.data.std()).log10().item() for p in parameters if p.ndim == 2]
        saturated = (h.abs() > 0.9).float().mean()
        print(f"{step:3d}: {loss.item():.6f} {ratios[0]:.4f} {saturated:.2f} {h.grad.std():e}")

    for p in parameters:
        p.data += -(0.5 if step < 40 else 0.05) * p.grad

heights, edges = torch.histogram(h.detach(), bins=4, density=True)
print([round(x, 2) for x in heights.tolist()], edges[:-1].detach().numpy().round(3).tolist())

with torch.no_grad():
    for first in "abcw":
        context, word = [0, 0, number[first]], first
        while word[-1] != "." and len(word) < 9:
            before = F.one_hot(torch.tensor([context]), len(letters)).float() @ C
            normal = (before.view(1, -1) @ W1 - running_mean) / torch.sqrt(running_var + 1e-5)
            best = (torch.tanh(gain * normal + shift) @ W2 + b2).argmax(1).item()
            context, word = context[1:] + [best], word + letters[best]
        print(word)
