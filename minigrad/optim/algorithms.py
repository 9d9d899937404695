"""The update rules. SGD, Adagrad and Adam run in _kernels/optimizers.pxi.

Below, g is the gradient plus weight_decay times the parameter p. All take `maximize`, and accept
and ignore `foreach` and `fused`, which are hints about hardware. A setting of 0 turns its term
off, where multiplying by it would turn an infinity into NaN.
"""

import math
from collections.abc import Iterable
from typing import Any

from minigrad._kernels import kernels
from minigrad.engine import write
from minigrad.optim.optimizer import Optimizer, Settings
from minigrad.tensors.tensor import Tensor


class Rule(Optimizer):
    def __init__(
        self,
        params: Iterable[Any],
        settings: Settings,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, {**settings, "maximize": maximize})

    def check(self, group: Settings) -> None:
        for name in self.defaults.keys() - {"betas", "dampening"}:
            if not group[name] >= 0:
                raise ValueError(f"Invalid {name}: {group[name]}; it must not be negative")


def _buffer(state: Settings, name: str, p: Tensor, start: float = 0) -> Tensor:
    buffer: Tensor | None = state.get(name)
    if buffer is None:
        buffer = state[name] = p.new_full(p.shape, start)
    return buffer


def _count_step(state: Settings) -> int:
    step = state["step"] = int(state.get("step", 0)) + 1
    return step


def _buffers(
    states: list[Settings], name: str, params: list[Tensor], start: float = 0
) -> list[Any]:
    return [
        state[name] if state.get(name) is not None else _buffer(state, name, p, start)
        for state, p in zip(states, params)
    ]


class InKernel(Rule):
    """A rule that steps all parameters of one dtype in one call."""

    kernel: str

    def prepare(
        self, params: list[Tensor], states: list[Settings], group: Settings
    ) -> tuple[Any, ...]:
        """Three lists: each parameter's first buffer, its second, and its kernel's settings."""
        raise NotImplementedError

    def update(self, p: Tensor, grad: Tensor, state: Settings, group: Settings) -> None:
        self._run([p], [grad], [state], group)

    def _update_all(
        self, params: list[Tensor], grads: list[Tensor], states: list[Settings], group: Settings
    ) -> None:
        if len({p.array.dtype for p in params}) == 1 and type(self).update is InKernel.update:
            self._run(params, grads, states, group)
        else:
            super()._update_all(params, grads, states, group)

    def _run(
        self, params: list[Tensor], grads: list[Tensor], states: list[Settings], group: Settings
    ) -> None:
        first, second, settings = self.prepare(params, states, group)
        step = kernels[params[0].array.dtype].optimizer_step
        write(step, (*params, *first, *second), *grads, self.kernel, settings)


class SGD(InKernel):
    """v = momentum * v + (1 - dampening) * g;  p -= lr * v, or with Nesterov g + momentum * v."""

    kernel = "sgd"

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        settings |= {"weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__(params, settings, **options)

    def check(self, group: Settings) -> None:
        super().check(group)
        if group["nesterov"] and (group["momentum"] <= 0 or group["dampening"] != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")

    def prepare(
        self, params: list[Tensor], states: list[Settings], group: Settings
    ) -> tuple[Any, ...]:
        lr, decay, momentum = group["lr"], group["weight_decay"], group["momentum"]
        usual = lr, decay, momentum, 1 - group["dampening"], group["nesterov"]
        first = lr, decay, momentum, 1, group["nesterov"]  # the first step is not dampened
        settings = [first if state.get("momentum_buffer") is None else usual for state in states]
        nothing = [None] * len(params)
        return (
            _buffers(states, "momentum_buffer", params) if momentum else nothing,
            nothing,
            settings,
        )


class Adagrad(InKernel):
    """sum += g**2;  p -= lr * g / (sqrt(sum) + eps)"""

    kernel = "adagrad"

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        **options: Any,
    ) -> None:
        settings = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        settings["initial_accumulator_value"] = initial_accumulator_value
        super().__init__(params, settings, **options)

    def prepare(
        self, params: list[Tensor], states: list[Settings], group: Settings
    ) -> tuple[Any, ...]:
        lr, fading, rest = group["lr"], group["lr_decay"], (group["weight_decay"], group["eps"])
        steps = [*map(_count_step, states)]
        settings = {step: (lr / (1 + (step - 1) * fading), *rest) for step in set(steps)}
        squares = _buffers(states, "sum", params, group["initial_accumulator_value"])
        return squares, [None] * len(params), [settings[step] for step in steps]


class Adam(InKernel):
    """With unbiased moving averages m of g and v of g**2:  p -= lr * m / (sqrt(v) + eps)"""

    kernel = "adam"

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        decoupled_weight_decay: bool = False,
        **options: Any,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        settings |= {"amsgrad": amsgrad, "decoupled_weight_decay": decoupled_weight_decay}
        super().__init__(params, settings, **options)

    def check(self, group: Settings) -> None:
        super().check(group)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"Invalid betas: {group['betas']}; expected two numbers in [0, 1)")
        if group["amsgrad"]:
            raise NotImplementedError("amsgrad=True is not implemented")

    def prepare(
        self, params: list[Tensor], states: list[Settings], group: Settings
    ) -> tuple[Any, ...]:
        if group["amsgrad"]:  # refuse it also if it was loaded, or set after __init__
            self.check(group)
        lr, decay, (beta1, beta2) = group["lr"], group["weight_decay"], group["betas"]
        decay, shrink = (0, 1 - lr * decay) if group["decoupled_weight_decay"] else (decay, 1)
        steps, settings = [*map(_count_step, states)], {}
        for step in set(steps):  # the averages start at 0; correcting for that rescales lr and eps
            root = math.sqrt(1 - beta2**step)
            rate, eps = lr * root / (1 - beta1**step), group["eps"] * root
            settings[step] = rate, decay, eps, beta1, beta2, shrink
        m, v = _buffers(states, "exp_avg", params), _buffers(states, "exp_avg_sq", params)
        return m, v, [settings[step] for step in steps]


class AdamW(Adam):
    """Adam whose weight decay shrinks p directly, and stays out of the averages."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        options["decoupled_weight_decay"] = True
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, **options)

    def load_state_dict(self, state_dict: Settings) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True  # the state may be Adam's, with False


def _decayed(grad: Tensor, p: Tensor, group: Settings) -> Tensor:
    decay: float = group["weight_decay"]
    return grad + p * decay if decay else grad


def _blend(state: Settings, name: str, value: Tensor, old: float, new: float) -> Tensor:
    """buffer = old * buffer + new * value"""
    buffer = _buffer(state, name, value)
    buffer = buffer.mul_(old) if old else buffer.zero_()
    return buffer.add_(value, alpha=new) if new else buffer


def _average(state: Settings, name: str, value: Tensor, keep: float) -> Tensor:
    return _blend(state, name, value, keep, 1 - keep)


class RMSprop(Rule):
    """With a moving average v of g**2:  p -= lr * g / (sqrt(v) + eps)"""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        **options: Any,
    ) -> None:
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        settings |= {"momentum": momentum, "centered": centered}
        super().__init__(params, settings, **options)

    def update(self, p: Tensor, grad: Tensor, state: Settings, group: Settings) -> None:
        _count_step(state)
        g = _decayed(grad, p, group)
        variance = _average(state, "square_avg", g * g, group["alpha"])
        if group["centered"]:
            variance = variance - _average(state, "grad_avg", g, group["alpha"]) ** 2
        change = g / variance.sqrt().add_(group["eps"])
        if group["momentum"]:
            change = _blend(state, "momentum_buffer", change, group["momentum"], 1)
        if group["lr"]:
            p.sub_(change, alpha=group["lr"])


class Adadelta(Rule):
    """With moving averages v of g**2 and u of past changes squared:
    p -= lr * g * sqrt((u + eps) / (v + eps))"""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        **options: Any,
    ) -> None:
        settings = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, settings, **options)

    def check(self, group: Settings) -> None:
        super().check(group)
        if group["rho"] > 1:
            raise ValueError(f"Invalid rho: {group['rho']}; it must be between 0 and 1")

    def update(self, p: Tensor, grad: Tensor, state: Settings, group: Settings) -> None:
        _count_step(state)
        g, eps = _decayed(grad, p, group), group["eps"]
        variance = _average(state, "square_avg", g * g, group["rho"])
        change = g * ((_buffer(state, "acc_delta", p) + eps) / (variance + eps)).sqrt()
        _average(state, "acc_delta", change * change, group["rho"])
        if group["lr"]:
            p.sub_(change, alpha=group["lr"])
