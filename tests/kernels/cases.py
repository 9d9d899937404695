"""Seeded random inputs, and the comparison that every kernel must pass on them."""

import math

import numpy as np

import minigrad
from minigrad._kernels import supported_builds, use_build
from minigrad.autograd import grad
from minigrad.commands.check import TWIN_TOLERANCE, twins_on_numpy

LAYOUTS = ["plain"] * 3 + ["channels last"] * 2 + ["permuted", "spaced", "reversed", "broadcast"]


def assert_within(result, wanted, allowance, where, infinity_may_be_nan=False):
    """An allowance that is not finite marks an element whose window holds such a value."""
    result, wanted, allowance = np.broadcast_arrays(result, wanted, allowance)
    with np.errstate(invalid="ignore"):
        close = np.isfinite(wanted) & (abs(result - wanted) <= allowance)
    right = close | (result == wanted) | (np.isnan(result) & np.isnan(wanted))
    if infinity_may_be_nan:
        right |= ~np.isfinite(allowance) & (np.isfinite(wanted) | np.isnan(result))
    if not right.all():
        at = tuple(np.argwhere(~right)[0].tolist())
        raise AssertionError(
            f"{where}: {np.sum(~right)} of {right.shape} are wrong; at {at} it is {result[at]}, "
            f"not {wanted[at]} within {allowance[at]}"
        )


# An error is judged against a scale. One scale for a whole result suits noise, but beside an
# outlier it would hide anything. Each of these gives a scale for each of the expected arrays;
# `run(change)` is the twin on changed inputs.


def by_largest(run, expected):
    return [np.abs(x[np.isfinite(x)]).max(initial=1) for x in expected]


def by_element(run, expected):
    return [np.maximum(abs(x), 1) for x in expected]


def by_terms(run, expected):
    """For sums of products: the sum of the terms' sizes. So a sum of zeros must be exactly 0."""
    return run(abs)


class Case:
    """Small cases are all edges. Large ones reach the threads, and the blocking for caches."""

    def __init__(self, seed, dtype, large):
        self.rng, self.dtype, self.large = np.random.default_rng(seed), dtype, large

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def size(self, most, least=1):
        """Spread evenly over the orders of magnitude, and often beside a power of two."""
        size = math.exp(self.rng.uniform(math.log(least), math.log(most + 1)))
        if self.pick(True, False, False):
            size = 2 ** round(math.log2(size)) + self.between(-1, 1)
        return min(max(int(size), least), most)

    def shape(self, *limits, volume=300_000):
        """Sizes within the limits. A large case comes near the volume."""
        least, most = (volume // 6, volume) if self.large else (1, volume // 60)
        while True:
            shape = tuple(map(self.size, limits))
            if min(least, math.prod(limits) // 6) <= math.prod(shape) <= most:
                return shape

    def values(self, *shape):
        return self.stored(self.rng.standard_normal(shape).astype(self.dtype))

    def maybe(self, *shape):
        return self.values(*shape) if self.pick(True, True, False) else None

    def stored(self, array):
        """The array in a random layout. Its neighbours in memory would spoil any result."""
        layout, order = self.pick(*LAYOUTS), list(range(array.ndim))
        if layout == "plain" or array.size == 0 or array.ndim == 0:
            return array
        if layout == "broadcast":
            axis = self.pick(*order)
            return np.broadcast_to(array.take([0], axis), array.shape)
        if layout == "reversed":
            axis = self.pick(*order)
            return np.flip(np.flip(array, axis).copy(), axis)
        if layout == "spaced":
            wide = self.pick(*order)
            steps = [2 if axis == wide else 1 for axis in order]
            sizes = [step * size + 1 for step, size in zip(steps, array.shape)]
            frame = np.full(sizes, np.nan if array.dtype.kind == "f" else 2**40, array.dtype)
            inside = frame[tuple(slice(1, None, step) for step in steps)]
            inside[...] = array
            return inside
        order = self.rng.permutation(order) if layout == "permuted" else [0, *order[2:], 1]
        order = order[: array.ndim]
        return array.transpose(order).copy().transpose(np.argsort(order))

    def check(self, function, *arrays, scales=by_largest, infinity_may_be_nan=False):
        """The output and some gradients are the twin's in float64, on every build."""
        floats = [i for i, x in enumerate(arrays) if x is not None and x.dtype.kind == "f"]
        tracked = self.pick(floats, floats, floats[1:], [self.pick(*floats)])
        seeds = []

        def run(convert):
            inputs = [convert(x) if i in floats else x for i, x in enumerate(arrays)]
            inputs = [x if x is None else minigrad.from_numpy(x) for x in inputs]
            variables = [inputs[i].requires_grad_() for i in tracked]
            y = function(*inputs)
            if not seeds:
                seeds.append(self.values(*y.shape))
            grads = grad(y, variables, minigrad.from_numpy(convert(seeds[0]))) if variables else ()
            return [x.detach().numpy().copy() for x in (y, *grads)]

        def run_twin(change):
            with twins_on_numpy():
                return run(lambda x: np.array(change(x), np.float64, order="C"))

        expected = run_twin(lambda x: x)
        before = [x.copy() for x in (*seeds, *(arrays[i] for i in floats))]

        def run_kernels():
            run(lambda x: np.full_like(x, np.nan))  # so that no reused buffer holds the answer
            return run(lambda x: x)

        self.compare(run_kernels, expected, list(scales(run_twin, expected)), infinity_may_be_nan)
        for old, new in zip(before, (*seeds, *(arrays[i] for i in floats))):
            assert np.array_equal(old, new, equal_nan=True), "an input was changed"

    def compare(self, run, expected, scales=None, infinity_may_be_nan=False):
        """Each build gives the expected arrays, with the same bits on one thread as on several."""
        scales = scales or by_largest(run, expected)
        for build in supported_builds():
            use_build(build)
            minigrad.set_num_threads(1)
            results = run()
            for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
                where = f"result {number} on {build}"
                assert (result.shape, result.dtype) == (wanted.shape, self.dtype), where
                allowance = TWIN_TOLERANCE[self.dtype] * scales[number]
                assert_within(result, wanted, allowance, where, infinity_may_be_nan)
            minigrad.set_num_threads(threads := self.pick(2, 2, 3, 7))
            for number, (one, several) in enumerate(zip(results, run())):
                same = np.array_equal(one, several, equal_nan=True)
                assert same, f"result {number} on {build} changes with {threads} threads"
