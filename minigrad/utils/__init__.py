"""Loaders and checkpoints."""

from minigrad.utils import data
