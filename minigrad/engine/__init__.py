"""The autograd engine. It knows no particular op.

Read it in this order: value, op, backward, fused, mode.
"""

from minigrad.engine.backward import backward, gradients
from minigrad.engine.fused import Fused
from minigrad.engine.mode import mode
from minigrad.engine.op import Identity, Op, View, quietly
from minigrad.engine.value import Array, DType, Memory, Shape, Value
