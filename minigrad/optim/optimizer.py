"""What optimizers share: groups of parameters with their settings, and state for each."""

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from minigrad.engine import Switch
from minigrad.nn.module import clear_gradients
from minigrad.tensors.switches import enable_grad
from minigrad.tensors.tensor import Tensor

Settings = dict[str, Any]


class Optimizer:
    """Subclasses write `update`, for one parameter, or `step`, for all."""

    # What a scheduler needs to know.
    _stepped = False
    _loaded = False
    _rates_to_resume: list[float] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if (own_step := cls.step) is not Optimizer.step:

            @functools.wraps(own_step)
            def step(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
                self._stepped = True
                return own_step(self, *args, **kwargs)

            cls.step = step  # type: ignore[method-assign]

    def __init__(self, params: Iterable[Any], defaults: Settings) -> None:
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError(
                f"expected parameters, got a {type(params).__name__}: "
                "pass model.parameters(), or a list of tensors"
            )
        self.defaults = defaults
        self.param_groups: list[Settings] = []
        self.state: defaultdict[Any, Settings] = defaultdict(dict)
        groups = list(params)
        if not groups:
            raise ValueError(
                "optimizer got an empty parameter list. Are the layers in a plain list, "
                "where nn.ModuleList is needed?"
            )
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Settings) -> None:
        """The dict itself becomes the group, so later changes to it count."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group is a dict, not a {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set | frozenset):
            raise TypeError("a set's order changes from run to run: pass the parameters in a list")
        params = [given] if isinstance(given, Tensor) else list(given)
        params = [p[1] if isinstance(p, tuple) else p for p in params]  # from named_parameters
        for p in params:
            if not isinstance(p, Tensor):
                raise TypeError(
                    f"optimizer can only optimize tensors, got {type(p).__name__}: "
                    "pass model.parameters()"
                )
            if not p.is_leaf:
                raise ValueError("can't optimize a non-leaf tensor: make it with nn.Parameter()")
        if not set(params).isdisjoint(self._parameters()):
            raise ValueError("some parameters appear in more than one parameter group")
        group = {**self.defaults, **param_group, "params": list(dict.fromkeys(params))}
        self.check(group)
        if len(group["params"]) < len(params):
            warnings.warn("a group has duplicate parameters: each is stepped once", stacklevel=2)
        param_group.update(group)
        self.param_groups.append(param_group)

    def check(self, group: Settings) -> None:
        """Raise ValueError for settings that make no sense."""

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. `closure` computes the loss, if given."""
        loss = None if closure is None else enable_grad(closure)()
        self._stepped = True
        with Switch(grad=False):
            for group in self.param_groups:
                params = [p for p in group["params"] if p.gradient is not None]
                grads = [p.gradient for p in params]
                grads = [-grad for grad in grads] if group.get("maximize") else grads
                self._update_all(params, grads, [*map(self.state.__getitem__, params)], group)
        return loss

    def _update_all(
        self, params: list[Tensor], grads: list[Tensor], states: list[Settings], group: Settings
    ) -> None:
        for each in zip(params, grads, states):
            self.update(*each, group)

    def update(self, p: Tensor, grad: Tensor, state: Settings, group: Settings) -> None:
        raise NotImplementedError

    def state_dict(self) -> Settings:
        """Settings and state, with parameters by number. It shares the optimizer's memory."""
        numbers = {p: number for number, p in enumerate(self._parameters())}
        state: dict[Any, Any] = {n: self.state[p] for p, n in numbers.items() if self.state.get(p)}
        state |= {key: value for key, value in self.state.items() if not isinstance(key, Tensor)}
        groups = [{**g, "params": [numbers[p] for p in g["params"]]} for g in self.param_groups]
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: Settings) -> None:
        """Copy settings and state in. If they do not fit, nothing changes."""
        groups = copy.deepcopy(state_dict["param_groups"])
        sizes = [[len(group["params"]) for group in side] for side in (groups, self.param_groups)]
        if sizes[0] != sizes[1]:
            raise ValueError(f"the state dict has groups of {sizes[0]} parameters, not {sizes[1]}")
        needed = self.defaults.keys() - {"maximize", "decoupled_weight_decay"}
        if missing := sorted({name for group in groups for name in needed - group.keys()}):
            kind = type(self).__name__
            raise ValueError(f"this is another optimizer's state dict: it lacks {kind}'s {missing}")
        numbers = [number for group in groups for number in group["params"]]
        saved_state = dict(state_dict["state"])
        state: defaultdict[Any, Settings] = defaultdict(dict)
        for number, p in zip(numbers, self._parameters()):
            for name, value in saved_state.pop(number, {}).items():
                if isinstance(value, Tensor) and name != "step":
                    if value.ndim and p.numel() and value.shape != p.shape:
                        shapes = f"shape {value.array.shape}, not {p.array.shape}"
                        raise ValueError(f"{name} of parameter {number} has {shapes}")
                    value = value.detach().to(p.dtype)
                state[p][name] = copy.deepcopy(value)
        state.update(copy.deepcopy(saved_state))  # what a subclass keeps under keys of its own
        for own, saved in zip(self.param_groups, groups):
            own.update(saved, params=own["params"])
        self.state, self._loaded, self._rates_to_resume = state, True, None

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])
