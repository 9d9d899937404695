"""One seed gives PyTorch's numbers, and leaves the stream where PyTorch leaves it."""

import numpy as np
import pytest
import torch
from comparison import assert_same, described
from test_table import expansions

import minigrad

SIZES = "{0|1|3|15|16|17|31|32|270|513|100003}"
DTYPES = "dtype=torch.{float32|float64}"
ROWS = [
    f"torch.{{rand|randn}}({SIZES}, {DTYPES})",
    f"[torch.randn(n, {DTYPES}) for n in (3, 1, 20, 5, 2, 1)]",
    f"torch.normal(2, 3, ({SIZES},), {DTYPES})",
    "torch.normal({torch.arange(40.)|torch.arange(5.)}, {2|torch.tensor([3.])})",
    "torch.normal(1., torch.ones(5, 7).T)",
    f"torch.empty({SIZES}, {DTYPES}).{{uniform_(-3, 0.1)|normal_(1, 0.02)}}",
    "torch.empty(5, 7, 2){.T|.permute(1, 0, 2)|[:, 1]|[1]}.{uniform_|normal_}()",
    "torch.{rand|randn}_like(torch.ones(5, 7, 2){.T|.permute(1, 0, 2)|[1]|.double()})",
    "torch.randint_like(torch.ones(5, 7){|.T|.long()}, {9|-3, 4})",
    "torch.randint({2|182625|2**28 - 1|2**28|2**32|2**40|-5, 5|-2**63, 2**63 - 1}, (33, 3))",
    "torch.randint(200, (50,), dtype=torch.{uint8|int32|float32|float64})",
    f"torch.randperm({SIZES})",
    f"torch.multinomial(torch.rand({{27|3, 27|5000}}, {DTYPES}), {{1|2|20}}, {{True|False}})",
    "F.dropout(torch.ones({7|60, 100|1, 0|3, 4, 5, 6}){|.double()|.T}, {0|0.1|0.5|1})",
    "F.dropout{|2d}(F.avg_pool2d(torch.rand(3, 20, 6, 8), 2), 0.3, inplace={True|False})",
    "nn.{Linear(784, 100)|Linear(3, 2, bias=False)|Embedding(27, 10, 0)}.state_dict()",
    "nn.Conv2d(4, 6, 3, groups=2).state_dict()",
    "nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.Dropout(), nn.LazyLinear(3))"
    "(torch.rand(2, 3, 5, 5))",
    "nn.init.{xavier|kaiming}_{normal|uniform}_(torch.empty({3, 2|20, 5, 3, 3}))",
    "[part.indices for part in data.random_split(range(50), {[40, 10]|[0.3, 0.3, 0.4]})]",
    "twice(data.RandomSampler(range(40), {True|False}, {None|7|90}, {None|own}))",
    "twice(data.SubsetRandomSampler(range(9, 40), {None|own}))",
    "list(data.WeightedRandomSampler([0.1, 0, 3, 1, 2], {1|4}, {True|False}, {None|own}))",
    "twice(data.DataLoader(range(23), {5|None}, {True|False}, generator={None|own}))",
    "list(zip(*[data.DataLoader(Noisy(), 4, True, num_workers={0|2}) for _ in 'ab']))",
    "twice(data.DataLoader(Noisy(), 4, True, num_workers=2, persistent_workers={True|False}))",
    "[torch.{rand|randn}(21, generator=own), torch.randperm(9, generator=own)]",
    "torch.rand(5, generator=torch.Generator())",
]


def run(framework, code, seed):
    class Noisy:
        def __len__(self):
            return 10

        def __getitem__(self, index):
            return index + framework.rand(2)

    framework.manual_seed(seed)
    own, nn = framework.Generator().manual_seed(seed + 1), framework.nn
    names = {"torch": framework, "nn": nn, "F": nn.functional, "data": framework.utils.data}
    result = eval(code, names | {"own": own, "twice": lambda s: [list(s), list(s)], "Noisy": Noisy})
    return described([result, framework.randn(3), framework.randperm(20, generator=own)])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("row", ROWS, ids=range(len(ROWS)))
def test_draws(row):
    for code in expansions(row):
        for seed in (0, 2147483647, 2**40 + 5, -7)[: 1 if "workers" in row else 4]:
            ours, theirs = (run(framework, code, seed) for framework in (minigrad, torch))
            assert_same(ours, theirs, None if "float64" in code else 1e-6, f"{code}, {seed}")


@pytest.mark.parametrize("draws", [0, 1, 3, 623, 624, 625])
def test_either_goes_on_from_the_state_of_the_other(draws):
    states = []
    for framework in (minigrad, torch):
        framework.manual_seed(5)
        framework.randn(draws) if draws < 16 else framework.rand(draws)
        states.append(framework.get_rng_state().numpy())
    np.testing.assert_array_equal(*states)
    ours = minigrad.Generator().set_state(minigrad.from_numpy(states[1]))
    assert ours.initial_seed() == 5
    assert_same(described(minigrad.randn(5, generator=ours)), described(torch.randn(5)))
