"""Keeps the structs of a batch side by side in large blocks of memory.

Left where they were allocated, a thousand simulations are spread over tens of thousands of pages, and finding those
takes longer than playing. Large blocks get huge pages, and each simulation's small parts share a few cache lines.
Space is never handed out twice: a block lives for as long as any view of it does.
"""

import weakref
from typing import Any

import numpy as np

from referral_envs._jit.struct import Stored, Struct

_BLOCK, _SMALL = 2**23, 512  # bytes
_blocks: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


class Arena:
    """What two of the batch's structs share, such as a table, stays where it is."""

    def __init__(self, first: Struct, second: Struct) -> None:
        these, those = _parts(first, {}), _parts(second, {})
        self._shared = {name: these[name] for name in these.keys() & those.keys()}
        self._free = [np.zeros(0, np.uint8)] * 2

    def settle(self, root: Struct) -> None:
        """Move a struct and its parts in. Only they see the move: take any array or method from them afresh."""
        moved: dict[int, np.ndarray] = {}
        states = []
        for part in _parts(root, {}, self._shared).values():
            if isinstance(part, Struct):
                states.append((part, part._pinned().layout.checked, part.__getstate__()))
            else:
                moved[id(part)] = np.ndarray(part.shape, part.dtype, self._take(part.nbytes))
                moved[id(part)][...] = part
        for struct, checked, state in states:
            for stored in state.values():
                if isinstance(stored, Stored):
                    stored.base = moved.get(id(stored.base), stored.base)
            object.__setattr__(struct, "__dict__", {})
            struct.__setstate__(state)
            struct._pinned(checked, self._take)

    def _take(self, size: int) -> np.ndarray:
        large = size > _SMALL
        rounded = -(-size // 64) * 64 if large else -(-size // 8) * 8
        if rounded > len(self._free[large]):
            block = np.zeros(max(_BLOCK, 8 * rounded) + 64, np.uint8)
            _blocks[id(block)] = block
            self._free[large] = block[-block.ctypes.data % 64 :]
        space, self._free[large] = self._free[large][:size], self._free[large][rounded:]
        return space


def _parts(struct: Struct, found: dict[int, Any], shared: Any = ()) -> dict[int, Any]:
    """A struct's arrays' bases and its structs by id, each before whatever holds it, but for those in a block already."""
    for name in struct._pinned().layout.kinds:
        part = vars(struct).get(name)
        part = Stored(part).base if isinstance(part, np.ndarray) else part
        memory = part._pinned().record.base if isinstance(part, Struct) else part
        if id(part) not in found and id(part) not in shared and id(memory) not in _blocks:
            if isinstance(part, Struct):
                _parts(part, found, shared)
            elif isinstance(part, np.ndarray) and part.flags.c_contiguous:
                found[id(part)] = part
    found[id(struct)] = struct
    return found
