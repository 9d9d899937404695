"""A generator's state, in the bytes of PyTorch's, so that either goes on from the other's."""

import numpy as np

from minigrad.engine import Array

_FIELDS = {  # name: (type, offset). The rest is unused on the CPU.
    "seed": ("<u8", 0),
    "left": ("<i4", 8),  # words until the next twist, plus 1
    "seeded": ("<i4", 12),
    "used": ("<u8", 16),
    "words": ("(624,)<u8", 24),
    "spare": ("<f8", 5024),
    "has_spare": ("<i4", 5040),
}
_TYPES, _OFFSETS = zip(*_FIELDS.values())
_STATE = np.dtype({"names": [*_FIELDS], "formats": _TYPES, "offsets": _OFFSETS, "itemsize": 5056})


def packed(seed: int, twister: Array) -> Array:
    used, has_spare = twister[624:626].tolist()
    spare = twister[626:].view(np.float64)[0] if has_spare else 0
    is_fresh = used == 624 and twister[0] == seed % 2**32  # it has not twisted yet
    state = np.zeros(_STATE.itemsize, np.uint8)
    state.view(_STATE)[0] = (
        seed,
        625 - used,
        1,
        used * (not is_fresh),
        twister[:624],
        spare,
        has_spare,
    )
    return state


def unpacked(state: Array) -> tuple[int, Array]:
    """The seed, and the kernels' twister."""
    if len(state) != _STATE.itemsize:
        raise RuntimeError(f"a random state has {_STATE.itemsize} bytes, not {len(state)}")
    seed, left, seeded, _, words, spare, has_spare = state.copy().view(_STATE)[0].item()
    if seeded != 1 or not 1 <= left <= 624 or not words.any() or words.max() >= 2**32:
        raise RuntimeError("these bytes are no state that get_rng_state() or get_state() gives")
    rest = [625 - left, has_spare != 0, *np.array([spare]).view(np.uint32)]
    return seed, np.append(words.astype(np.uint32), np.array(rest, np.uint32))
