"""Schedules for the learning rate. Call `scheduler.step()` after `optimizer.step()`."""

import copy
import math
import warnings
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

    def step(self) -> None:
        if self._step_count == 1 and not self.optimizer._stepped:
            warnings.warn(
                "scheduler.step() was called before optimizer.step(), which skips the first rate "
                "of the schedule: call them in the opposite order",
                stacklevel=2,
            )
        if self._step_count:
            self.optimizer._rates_to_resume = None
        self.last_epoch += 1
        self._step_count += 1
        self._stepping = True
        try:
            self._last_lr = list(self.get_lr())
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
        return [lr * self.gamma ** self.milestones.count(self.last_epoch) for lr in self._rates()]


class ExponentialLR(LRScheduler):
    """Multiply the rate by gamma at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * self.gamma if self._step_count > 1 else lr for lr in self._rates()]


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
        before, now = ((1 + math.cos(math.pi * t / self.T_max)) / 2 for t in (step - 1, step))
        if (step - 1) % (2 * self.T_max) == self.T_max:  # at the bottom, `before` is 0
            return [lr + (base - low) * now for lr, base in zip(self._rates(), self.base_lrs)]
        return [low + (lr - low) * now / before for lr in self._rates()]


class LambdaLR(LRScheduler):
    """The initial rate times `lr_lambda(step)`: one function, or one for each group."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        count = len(optimizer.param_groups)
        self.lr_lambdas = [*lr_lambda] if isinstance(lr_lambda, Sequence) else [lr_lambda] * count
        if len(self.lr_lambdas) != count:
            raise ValueError(f"expected {count} lr_lambdas, got {len(self.lr_lambdas)}")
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
