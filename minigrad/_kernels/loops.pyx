"""Every kernel, compiled once for each instruction set and dtype (see setup.py).

Each kernel is a `def` driver, which takes NumPy arrays, over `nogil` workers. A file says
which of those before it it uses; all use arrays.pxi.
"""

include "arrays.pxi"
include "copy.pxi"
include "layout.pxi"
include "columns.pxi"
include "sweeps.pxi"
include "sums.pxi"
include "batch_norm.pxi"
include "group_norm.pxi"
include "tile.pxi"
include "contract.pxi"
include "patches.pxi"
include "winograd.pxi"
include "windows.pxi"
include "elementwise.pxi"
include "arithmetic.pxi"
include "activations.pxi"
include "curves.pxi"
include "resample.pxi"
include "softmax.pxi"
include "cross_entropy.pxi"
include "optimizers.pxi"
include "twister.pxi"
include "draws.pxi"
