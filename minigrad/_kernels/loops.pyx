"""Every kernel, compiled once for each instruction set and dtype (see setup.py).

Each kernel is a `def` driver, which takes NumPy arrays, over `nogil` workers.
"""

include "arrays.pxi"
include "copy.pxi"
include "tile.pxi"
include "contract.pxi"
include "patches.pxi"
include "winograd.pxi"
include "sweeps.pxi"
include "batch_norm.pxi"
include "group_norm.pxi"
include "windows.pxi"
include "elementwise.pxi"
include "arithmetic.pxi"
include "activations.pxi"
include "cross_entropy.pxi"
include "optimizers.pxi"
