"""Optimizers, and schedules for their learning rates."""

from minigrad.optim import lr_scheduler, swa_utils
from minigrad.optim.algorithms import SGD, Adadelta, Adagrad, Adam, AdamW, RMSprop
from minigrad.optim.optimizer import Optimizer
