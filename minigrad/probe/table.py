"""The lab's tables."""

from minigrad.utils.table import Table

__all__ = ["Table"]
