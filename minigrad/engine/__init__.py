"""The autograd engine. It knows no particular op.

Read value, op, backward and fused, in that order. They lean on mode, which is tiny, and
`loss.backward()` enters through gradients. The other files can be skipped.
"""

from minigrad.engine.aliasing import Aliased, View
from minigrad.engine.fused import Fused
from minigrad.engine.mode import Switch, mode
from minigrad.engine.op import Op
from minigrad.engine.unrecorded import compute, rebind, reveal, write
from minigrad.engine.value import Array, DType, Shape, Tensor, Value, wrap
