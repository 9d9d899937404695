"""Random programs of views, writes and backward calls give PyTorch's numbers, or a clear error.

PyTorch runs them with a copy of each value that it saves for backward. That changes none of its
results, but where it would refuse a saved value that was overwritten, or (after a write through
`.data`) use it, it gives the gradient of the forward pass as it ran.

To try more: PROGRAMS=20000 pytest tests/parity/test_random_programs.py
"""

import os
import random
import re

import numpy as np
import pytest
import torch
from comparison import assert_same, attempt

import minigrad

PRELUDE = """
F, seen = torch.nn.functional, []
def new(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))
def total(x):
    return (x * new(100, *x.shape)).sum()
def hook(x, function):
    x.grad_fn  # PyTorch crashes if a view renews this while it registers a hook
    x.register_hook(function)
class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x
    @staticmethod
    def backward(ctx, grad):
        return 2 * grad * ctx.saved_tensors[0]
kernel = (new(99, 2, 2, 3, 3) / 3).requires_grad_()
"""
COMPILED_PRELUDE = compile(PRELUDE, "prelude", "exec")


def choices(text):
    return text.split("; ")


# A and B are variables of one shape, I is an index, N a seed, and R a new variable.
SOURCES = ["new(N, 3, 3)", "new(N, 2, 2, 3, 3)"]
VIEWS = choices(
    "A[I]; A[I]; A.view(-1); A.view(len(A), -1); A.view(A.shape); A.reshape(-1); A.flatten(1); "
    "A.transpose(0, -1); A[None].squeeze(); A.expand(2, *A.shape)[1]; A.contiguous(); "
    "A.chunk(2, -1)[0]; A.detach(); A.data; A.grad; A.double(); A.detach().requires_grad_()"
)
COMPUTED = choices(
    "A * B; A + B; A - 1; A * 2; A.clone(); A.tanh(); A.relu(); A.sigmoid(); A.sin(); A.sum(0); "
    "A.softmax(-1); A[[1, 0]]; torch.cat([A, B])[1:-1] * 1; torch.cat([A, B], 1); A @ B; "
    "torch.where(A > 0.1, A, B); Square.apply(A); F.linear(A, new(N, 3, 3)); "
    "F.conv2d(A, kernel, padding=1); F.conv2d(A, kernel, padding=1).relu(); "
    "F.max_pool2d(A + new(N, *A.shape), 3, 1, 1); F.avg_pool2d(A, 3, 1, 1); "
    "F.batch_norm(F.conv2d(A, kernel, padding=1), None, None, training=True, eps=0.1); "
    "torch.autograd.grad(total(A), B, retain_graph=True)[0] * 1; "
    "torch.autograd.grad(total(A * A), B, create_graph=True)[0] * 1"
)
WRITES = choices(
    "A += B; A *= B; A -= 0.5; A /= 2; A.add_(B, alpha=2); A.copy_(B); A.fill_(0.3); "
    "A.clamp_(-0.45, 0.55); F.relu(A, inplace=True); F.leaky_relu(A, 0.1, True); A[I] = 0.7; "
    "A[I] = B[I]; A[I] += B[I]; A[I] *= B[I]; A[I] -= 1; A[A > 0.1] = 0.2; A[[1, 0]] *= 2; "
    "A[I].mul_(B[I]); A.data += B.data; A.data = B.data.contiguous() * 2; "
    "A.data = B.data.contiguous(); A.data[I] = 0.4; "
    "A.grad.zero_(); A.grad = None; A.grad = B.detach()"
)
OTHERS = choices(
    "total(A).backward(); total(A).backward(retain_graph=True); A.backward(B.data * 1, True); "
    "total(A * B).backward(retain_graph=True); A.retain_grad(); A.requires_grad_(False); "
    "A.requires_grad_(); "
    "hook(A, lambda grad: grad * 2); hook(A, seen.append); "
    "seen.append(A.detach().numpy())"
)
INDICES = ["0", "-1", "1:", ":1", "...", "..., 1", "..., ::2", ":, 0"]
CLEAR = re.compile(r"\.clone\(\)|retain_graph=True|no_grad\(\):")


def variables(names):
    return [name for name in names if re.fullmatch(r"t\d+", name)]


def overlap(x, y):
    return np.shares_memory(x.detach().numpy(), y.detach().numpy())


def random_line(rng, names, source, weights):
    known = variables(names)
    parts = {"I": rng.choice(INDICES), "N": rng.randrange(99), "R": f"t{len(known)}"}
    if len(known) < 3:
        template = "R = " + source + ("* kernel[0, 0]", "", ".requires_grad_()")[len(known)]
    else:
        kind = rng.choices([VIEWS, COMPUTED, WRITES, OTHERS], weights)[0]
        template = "R = " * (kind in (VIEWS, COMPUTED)) + rng.choice(kind)
        if kind in (COMPUTED, WRITES) and rng.random() < 0.15:
            template = "with torch.no_grad(): " + template
        a = rng.choice(known + known[-2:] * 2)
        # PyTorch's views lose hooks and new data when written to, and claim to require a gradient
        # as soon as their base does.
        if names[a]._is_view() and re.search(r"hook|retain_grad|^A.requires|\.data =", template):
            a = known[0]
        if template == "A.requires_grad_()" and any(names[x]._base is names[a] for x in known):
            a = known[0]
        b = rng.choice([name for name in known if names[name].shape == names[a].shape])
        undefined = kind is WRITES and overlap(names[a], names[b])  # on PyTorch
        parts |= {"A": a, "B": b + ".clone()" * undefined}
    return re.sub(r"\b[ABINR]\b", lambda match: str(parts[match[0]]), template)


def state(names, stale):
    """Read with `tolist`, which leaves the layout in memory as it is."""
    tensors = {name: names[name] for name in ["kernel", *variables(names)]}
    tensors |= {f"{name}.grad": x.grad for name, x in tensors.items() if name not in stale}
    tensors |= {f"seen[{i}]": x for i, x in enumerate(names["seen"]) if type(x) is np.ndarray}
    values = {name: np.array(0.0 if x is None else x.tolist()) for name, x in tensors.items()}
    return {name: np.zeros(()) if abs(x).max(initial=0) < 1e-9 else x for name, x in values.items()}


def refuses_grad(x):
    outcome = attempt(getattr, x, "grad")
    return isinstance(outcome, RuntimeError) and CLEAR.search(str(outcome))


class Program:
    """Lines that both frameworks have run, with the same results."""

    def __init__(self):
        self.lines, self.refusals = [], 0
        self.theirs, self.ours = self.replay(torch), self.replay(minigrad)

    def replay(self, framework):
        names = {"torch": framework, "np": np}
        exec(COMPILED_PRELUDE, names)
        exec("\n".join(self.lines), names)
        return names

    def add(self, line):
        """A line that either framework refuses is left out. It may have done half of its work."""
        old = variables(self.theirs)
        try:
            exec(line, self.theirs)
            for name in variables(self.theirs)[len(old) :]:
                # PyTorch's results take on their operands' layout, and so whether reshape copies.
                x = self.theirs[name]
                if not x.is_contiguous() and not any(overlap(x, self.theirs[y]) for y in old):
                    line += f"\n{name} = {name}.contiguous()"
                    self.theirs[name] = x.contiguous()
        except (RuntimeError, ValueError, IndexError, TypeError, AttributeError):
            self.theirs = self.replay(torch)
            return
        try:
            exec(line, self.ours)
        except RuntimeError as error:
            if not CLEAR.search(str(error)):
                raise
            self.refusals += 1
            self.theirs, self.ours = self.replay(torch), self.replay(minigrad)
            return
        stale = [name for name in variables(self.ours) if refuses_grad(self.ours[name])]
        assert_same(state(self.ours, stale), state(self.theirs, stale), 1e-8)
        self.lines.append(line)


def run_program(seed):
    rng, program = random.Random(seed), Program()
    source, weights = rng.choice(SOURCES), rng.choice([(3, 3, 4, 2), (4, 1, 6, 1), (1, 3, 2, 4)])
    try:
        while len(program.lines) < 14:
            program.add(line := random_line(rng, program.theirs, source, weights))
        for name in variables(program.theirs):
            if program.theirs[name].requires_grad:
                program.add(line := f"total({name}).backward(retain_graph=True)")
    except Exception as error:
        error.add_note("\n".join([f"# program {seed}", *program.lines, line]))
        raise
    return len(program.lines), program.refusals


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_programs():
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
        counts = [run_program(seed) for seed in range(int(os.environ.get("PROGRAMS", 200)))]
    lines, refusals = np.sum(counts, 0)
    assert refusals < lines / 5, "to refuse nearly everything would be no parity"
