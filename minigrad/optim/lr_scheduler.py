"""Schedules for the learning rate. Call `scheduler.step()` after `optimizer.step()`."""

import copy
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from inspect import isroutine
from typing import Any

from minigrad.optim.optimizer import Optimizer

Factor = Callable[[int], float]  # from the step's number to a factor for the initial rate


class LRScheduler:
    """Subclasses write `get_lr`. Most scale the current rates, so schedulers can be combined."""

    _stepping = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
        for group in optimizer.param_groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError("to resume at last_epoch, load the optimizer's state dict first")
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        # The step below overwrites rates that were loaded, so keep them for `load_state_dict`.
        if optimizer._loaded and optimizer._rates_to_resume is None:
            optimizer._rates_to_resume = [group["lr"] for group in optimizer.param_groups]
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        raise NotImplementedError

    def _rates(self) -> list[float]:
        if not self._stepping:
            warnings.warn("get_lr() is for step(): use get_last_lr() for the rate", stacklevel=3)
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[float]) -> None:
        groups = self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(f"the scheduler has {len(rates)} rates for {len(groups)} groups")
        for group, lr in zip(groups, rates):
            group["lr"] = lr

    def _rates_from_the_start(self) -> list[float]:
        """The rates at `last_epoch`, whatever they are now."""
        return self.get_lr()

    def step(self, epoch: int | None = None) -> None:
        """Go on by one step, or jump to `epoch`."""
        if self._step_count == 1 and not self.optimizer._stepped:
            warnings.warn(
                "scheduler.step() was called before optimizer.step(), which skips the first rate "
                "of the schedule: call them in the opposite order",
                stacklevel=2,
            )
        if self._step_count:
            self.optimizer._rates_to_resume = None
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._step_count += 1
        self._stepping = True
        try:
            self._last_lr = list(self.get_lr() if epoch is None else self._rates_from_the_start())
        finally:
            del self._stepping
        self._set_rates(self._last_lr)

    def get_last_lr(self) -> list[float]:
        return list(self._last_lr)

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on at the saved rates, whether the optimizer is loaded before, after or not at all.

        The optimizer's rates win, because they include other schedulers' work and changes by hand.
        """
        optimizer, state = self.optimizer, copy.deepcopy(state_dict)
        if optimizer._rates_to_resume is not None:
            self._set_rates(optimizer._rates_to_resume)
            optimizer._rates_to_resume = None
        elif not (optimizer._loaded or optimizer._stepped) and "_last_lr" in state:
            self._set_rates(state["_last_lr"])
        vars(self).update(state)


class StepLR(LRScheduler):
    """Multiply the rate by gamma every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [lr * self.gamma if due else lr for lr in self._rates()]

    def _rates_from_the_start(self) -> list[float]:
        return [lr * self.gamma ** (self.last_epoch // self.step_size) for lr in self.base_lrs]


class MultiStepLR(LRScheduler):
    """Multiply the rate by gamma at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = Counter(self.milestones)[self.last_epoch]  # PyTorch's state holds a Counter
        return [lr * self.gamma**due for lr in self._rates()]

    def _rates_from_the_start(self) -> list[float]:
        passed = sum(at <= self.last_epoch for at in Counter(self.milestones).elements())
        return [lr * self.gamma**passed for lr in self.base_lrs]


class ExponentialLR(LRScheduler):
    """Multiply the rate by gamma at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * self.gamma if self._step_count > 1 else lr for lr in self._rates()]

    def _rates_from_the_start(self) -> list[float]:
        return [lr * self.gamma**self.last_epoch for lr in self.base_lrs]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine of `T_max` steps."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._rates()
        step, low = self.last_epoch, self.eta_min
        before, now = (_cosine(t / self.T_max) for t in (step - 1, step))
        if (step - 1) % (2 * self.T_max) == self.T_max:  # at the bottom, `before` is 0
            return [lr + (base - low) * now for lr, base in zip(self._rates(), self.base_lrs)]
        return [low + (lr - low) * now / before for lr in self._rates()]

    def _rates_from_the_start(self) -> list[float]:
        now = _cosine(self.last_epoch / self.T_max)
        return [self.eta_min + (lr - self.eta_min) * now for lr in self.base_lrs]


def _cosine(progress: float) -> float:
    """Falls from 1 to 0."""
    return (1 + math.cos(math.pi * progress)) / 2


class LambdaLR(LRScheduler):
    """The initial rate times `lr_lambda(step)`: one function, or one for each group."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = _per_group(optimizer, lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * factor(self.last_epoch) for lr, factor in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        """Functions are not saved, but the attributes of callable objects are."""
        states = [
            None if isroutine(f) else dict(getattr(f, "__dict__", {})) for f in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({k: v for k, v in state_dict.items() if k != "lr_lambdas"})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            if state:
                vars(function).update(copy.deepcopy(state))


class OneCycleLR(LRScheduler):
    """Raise the rate to `max_lr` and lower it again, while momentum does the opposite."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Any,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.85,
        max_momentum: Any = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.total_steps = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        if self.total_steps <= 0:
            raise ValueError("give total_steps, or epochs and steps_per_epoch, above 0")
        if anneal_strategy not in ("cos", "linear") or not 0 <= pct_start <= 1:
            raise ValueError("anneal_strategy is 'cos' or 'linear', and pct_start from 0 to 1")
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("this optimizer has no momentum: pass cycle_momentum=False")
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        peak = pct_start * self.total_steps - 1
        self.turns = [0, peak, *[2 * peak] * three_phase, self.total_steps - 1]
        settings = (_per_group(optimizer, value) for value in (max_lr, base_momentum, max_momentum))
        for group, top, low, high in zip(optimizer.param_groups * (last_epoch == -1), *settings):
            start = top / div_factor
            group.update(initial_lr=start, max_lr=top, min_lr=start / final_div_factor)
            group.update({"base_momentum": low, "max_momentum": high} if cycle_momentum else {})
        super().__init__(optimizer, last_epoch)

    def _between(self, start: float, top: float, end: float) -> float:
        values, turns = [start, top, *[start] * (len(self.turns) - 3), end], self.turns
        phase = sum(self.last_epoch > turn for turn in turns[1:-1])
        progress = (self.last_epoch - turns[phase]) / (turns[phase + 1] - turns[phase] or 1)
        left = _cosine(progress) if self.anneal_strategy == "cos" else 1 - progress
        return values[phase + 1] + (values[phase] - values[phase + 1]) * left

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(f"this is step {self.last_epoch} of a cycle of {self.total_steps}")
        groups = self.optimizer.param_groups
        for g in groups if self.cycle_momentum else ():
            momentum = self._between(g["max_momentum"], g["base_momentum"], g["max_momentum"])
            g |= {"betas": (momentum, g["betas"][1])} if "betas" in g else {"momentum": momentum}
        return [self._between(g["initial_lr"], g["max_lr"], g["min_lr"]) for g in groups]


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` when `step(loss)` sees no gain for over `patience` calls."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:
        if factor >= 1 or mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise ValueError(
                "expected factor < 1, mode 'min' or 'max', threshold_mode 'rel' or 'abs'"
            )
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode, self.eps = threshold, threshold_mode, eps
        self.cooldown, self.min_lrs = cooldown, _per_group(optimizer, min_lr)
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = [group["lr"] for group in optimizer.param_groups]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        value, gain = float(metrics), -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + gain) if self.threshold_mode == "rel" else self.best + gain
        self.num_bad_epochs += 1
        if value < bar if self.mode == "min" else value > bar:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = [group["lr"] for group in self.optimizer.param_groups]
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = [max(lr * self.factor, least) for lr, least in zip(rates, self.min_lrs)]
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lower)]
        self._set_rates(rates)
        self._last_lr = rates


def _per_group(optimizer: Optimizer, setting: Any) -> list[Any]:
    """A setting is one for all groups, or a list with one for each."""
    count = len(optimizer.param_groups)
    settings = [*setting] if isinstance(setting, Sequence) else [setting] * count
    if len(settings) != count:
        raise ValueError(f"expected a setting for each of {count} groups, got {len(settings)}")
    return settings


_LRScheduler = LRScheduler  # its old name
