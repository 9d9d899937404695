"""Fit the data to the models, and find out before any training if they cannot work together."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import minigrad
from minigrad import nn, optim
from minigrad.lab import reading
from minigrad.lab.bench import Bench
from minigrad.lab.examples import Examples
from minigrad.lab.training import Array, Loss, loss_of, mean_loss
from minigrad.nn import functional as F
from minigrad.tensors.generator import Generator, drawing_from

Maker = Callable[[], nn.Module]
TRIED = 8  # examples that each model is tried on
BINARY = (F.binary_cross_entropy, F.binary_cross_entropy_with_logits)


@dataclass
class Task:
    train: Examples
    test: Examples
    description: str
    loss: Loss
    shapes: dict[str, tuple[int, ...]]  # in which each arm takes an example

    @property
    def by(self) -> str:
        """What the arms are judged by."""
        return "test_loss" if self.train.labels.dtype.kind == "f" else "accuracy"

    def as_taken_by(self, arm: str, bench: Bench) -> Bench:
        train, test = (replace(each, shape=self.shapes[arm]) for each in (bench.train, bench.test))
        return replace(bench, train=train, test=test)

    def guess(self) -> float:
        """The score of always answering with the commonest class, or with the mean."""
        if self.by == "accuracy":
            return 100 * float(np.bincount(self.test.labels).max()) / len(self.test)
        mean = np.broadcast_to(self.train.labels.mean(0), self.test.labels.shape)
        return mean_loss(mean.reshape(len(mean), -1).astype(np.float32), self.test, self.loss)


def prepare(
    arms: Mapping[str, Maker],
    data: Any,
    test: Any,
    loss: Loss | None,
    optimizer: Callable[..., optim.Optimizer],
    download: bool,
) -> Task:
    if not isinstance(arms, Mapping) or not all(isinstance(arm, str) for arm in arms):
        raise TypeError('arms must map names to functions, as in {"BN": make_bn, "plain": make}')
    if len(arms) < 2 and not isinstance(data, Bench):
        raise ValueError(f"a comparison needs at least two arms, got {len(arms)}")
    if not callable(optimizer):
        raise TypeError("optimizer must make an optimizer: optim.Adam, or partial(optim.SGD, ...)")
    if isinstance(loss, type):
        loss = loss()
    if loss is not None and not callable(loss):
        raise TypeError(f"loss must be a function such as nn.MSELoss(), got {loss!r}")

    with drawing_from(Generator()):
        models = {arm: made(arm, make) for arm, make in arms.items()}
        indices = all(map(looks_up, models.values()))
        train, test, title = reading.read(data, test, download, indices)
        fits = {arm: fit(arm, model, train) for arm, model in models.items()}
        outputs = {arm: size for arm, (_, size) in fits.items()}
        if len(set(outputs.values())) > 1:
            raise ValueError(f"the models must give as many outputs as each other, not {outputs}")
        size = max(outputs.values())
        (train, test), kind, usual = labelled(train, test, size, loss)
        description = f"{title}, {len(train):,} + {len(test):,}, {kind}"
        task = Task(train, test, description, loss or usual, {a: fits[a][0] for a in arms})
        for arm, model in models.items():
            x, y = replace(train, shape=task.shapes[arm]).tensors(slice(TRIED))
            try:
                optimizer(model.parameters(), lr=0.1)
                loss_of(model(x), y, task.loss).backward()
            except Exception as error:
                raise ValueError(
                    f"{arm!r} cannot train with this loss and optimizer: {error}"
                ) from error
    return task


def made(arm: str, make: Maker) -> nn.Module:
    if isinstance(make, nn.Module) or not callable(make):
        raise TypeError(
            f"{arm!r} must be a function that makes a new model for each seed, such as "
            f"`lambda: nn.Sequential(...)`, not a {type(make).__name__}"
        )
    model, again = make(), make()
    if not isinstance(model, nn.Module):
        raise TypeError(f"the function for {arm!r} gave {type(model).__name__}, not an nn.Module")
    learned = {id(p) for p in model.parameters() if p.requires_grad}
    if learned & set(map(id, again.parameters())):
        raise ValueError(
            f"the function for {arm!r} reuses a layer, so each run would go on from the last: "
            "make every layer inside it"
        )
    return model


def looks_up(model: nn.Module) -> bool:
    """Whether its first layer takes whole numbers as they are."""
    first = next((layer for layer in model.modules() if not list(layer.children())), None)
    return isinstance(first, nn.Embedding)


def fit(arm: str, model: nn.Module, examples: Examples) -> tuple[tuple[int, ...], int]:
    """The shape in which the model takes an example, and the number of its outputs.

    That is the examples' own shape or, failing that, with one channel in front, or flat.
    """
    own, errors = examples.images.shape[1:], []
    for shape in own, (1, *own), (math.prod(own),):
        x, _ = replace(examples, labels=np.zeros(len(examples)), shape=shape).tensors(slice(TRIED))
        try:
            output = model(x)
            if not isinstance(output, minigrad.Tensor):
                raise TypeError(f"it returns {type(output).__name__}, not a tensor")
            like_labels = output.shape[1:] == examples.labels.shape[1:]
            if output.shape[:1] != (len(x),) or (output.ndim > 2 and not like_labels):
                raise ValueError(f"for {len(x)} of them it gives the shape {tuple(output.shape)}")
            return shape, output.numel() // len(x)
        except Exception as error:
            errors.append(error)
    flat = f". Nor can it take them flat: {errors[-1]}" if len(own) > 1 else ""
    message = f"{arm!r} cannot take examples of shape {own}: {errors[0]}{flat}"
    raise ValueError(message) from errors[0]


def labelled(
    train: Examples, test: Examples, outputs: int, loss: Loss | None
) -> tuple[list[Examples], str, Loss]:
    """Labels as the loss needs them, what they are, and their usual loss.

    Several outputs for one label mean classes, and an output for each target means regression.
    """
    labels, names = train.labels, np.unique(train.labels)
    if len(names) < 2:
        raise ValueError(f"every training label is {names[0].item()!r}: there is nothing to learn")
    is_text, is_real = labels.dtype.kind == "U", labels.dtype.kind == "f"
    if labels.ndim > 1 and (is_text or labels[0].size != outputs):
        raise ValueError(
            f"each example has labels of shape {labels.shape[1:]}; models with {outputs} outputs "
            f"need one class, or {outputs} numbers"
        )
    for_two = isinstance(loss, nn.BCELoss | nn.BCEWithLogitsLoss) or loss in BINARY
    binary = outputs == 1 and len(names) == 2 and (for_two or is_text or loss is None)
    if labels.ndim > 1 or (outputs == 1 and not binary):
        if outputs == 1 and (is_text or (not is_real and loss is None)):
            advice = "" if is_text else ", or for regression pass loss=nn.MSELoss()"
            raise ValueError(
                f"the labels look like {len(names)} classes, but the models have one output: "
                f"give them {len(names)}{advice}"
            )
        both = [replace(each, labels=each.labels.astype(np.float32)) for each in (train, test)]
        return both, "regression", F.mse_loss

    if is_real and (names != names.round()).any():
        raise ValueError(
            f"the labels have fractions, so they are no classes, but the models have {outputs} "
            "outputs: for regression give them one"
        )
    if len(names) > max(outputs, 2):
        raise ValueError(
            f"the labels have {len(names)} classes ({few(names)}), but the models have only "
            f"{outputs} outputs"
        )
    if len(unseen := np.setdiff1d(test.labels, names)):
        raise ValueError(f"no training example has the label {few(unseen)}: misspelt, or too rare?")
    both = [replace(each, labels=np.searchsorted(names, each.labels)) for each in (train, test)]
    usual = F.binary_cross_entropy_with_logits if binary else F.cross_entropy
    return both, f"{len(names)} classes ({few(names)})", usual


def few(names: Array) -> str:
    return ", ".join([*map(repr, names[:5].tolist()), *["..."] * (len(names) > 5)])
