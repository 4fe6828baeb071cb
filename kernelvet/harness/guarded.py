"""One buffer between guard bands, with poison wherever its views have no element."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelvet.backends.base import PAGE, Backend
from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, bits_dtype
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.tensor import Tensor, Workspace

GUARD = PAGE
_ALWAYS_DENSE_BYTES = 2**20
_DENSE_BYTES_PER_ELEMENT = 512


class GuardedBuffer:
    """An `unbacked` one, for a partial run, has neither values nor poison."""

    def __init__(
        self,
        backend: Backend,
        views: Mapping[str, Operand],
        values: Mapping[str, Array],
        poison: int,
        unbacked: bool = False,
    ) -> None:
        self.views = views
        self._place = backend.place
        self.nbytes = max([view.stop_byte for view in views.values()])
        self._pages = None
        page_count = -(-(self.nbytes + 2 * GUARD) // PAGE)
        if unbacked:
            self.memory = backend.allocate_unbacked(page_count * PAGE)
            return
        if self.nbytes > _ALWAYS_DENSE_BYTES and self._is_sparse():
            used = np.concatenate([_bytes_at(view).ravel() // PAGE for view in views.values()])
            used = np.unique(used)
            self._pages = np.unique(np.concatenate([[0], used - 1, used, used + 1]))
            page_count = len(self._pages)
        self._image = np.empty(page_count * PAGE, np.uint8)
        self._image.fill(poison)
        for name, view in views.items():
            if name in values:
                self._store(view, values[name])
        self.memory = backend.allocate(self._image, self._pages)

    def _is_sparse(self) -> bool:
        elements = sum(view.layout.size for view in self.views.values())
        return self.nbytes > _DENSE_BYTES_PER_ELEMENT * elements

    def tensor(self, name: str, workspace: Workspace) -> Tensor:
        view = self.views[name]
        layout = view.layout
        ptr = self.memory.address + GUARD + layout.offset * view.dtype.itemsize
        return Tensor(layout.shape, layout.strides, view.dtype, ptr, self._place, self, workspace)

    @property
    def native_start(self) -> int:
        """Where an array library finds the first byte after the guard band."""
        return (self.memory.native_address or self.memory.address) + GUARD

    def inspect(
        self, writable: set[str], find_strays: bool
    ) -> tuple[dict[str, Array], Finding | None]:
        """What the writable views hold now, and any write to a byte outside them."""
        if not find_strays and writable.isdisjoint(self.views):
            return {}, None
        now = self.memory.read()
        held = {name: self._load(now, self.views[name]) for name in writable & self.views.keys()}
        if not find_strays:
            return held, None
        for name, values in held.items():
            self._store(self.views[name], values)
        changed = now.view(np.uint64) != self._image.view(np.uint64)
        return held, self._stray_write(now) if changed.any() else None

    def _elements(self, image: Array, view: Operand) -> tuple[Array, Any]:
        """An array over `image`, and the index in it of the view's elements."""
        bits, layout = bits_dtype(view.dtype), view.layout
        if self._pages is None:
            start = GUARD + layout.offset * bits.itemsize
            strides = [stride * bits.itemsize for stride in layout.strides]
            return np.ndarray(layout.shape, bits, image, start, strides), ...
        page, within = np.divmod(_bytes_at(view), PAGE)
        return image.view(bits), (
            np.searchsorted(self._pages, page) * PAGE + within
        ) // bits.itemsize

    def _store(self, view: Operand, values: Array) -> None:
        array, index = self._elements(self._image, view)
        array[index] = values.view(array.dtype)

    def _load(self, image: Array, view: Operand) -> Array:
        array, index = self._elements(image, view)
        return np.array(array[index], order="C").view(view.dtype)

    def _stray_write(self, now: Array) -> Finding:
        positions = np.flatnonzero(now != self._image)
        if self._pages is not None:
            positions = self._pages[positions // PAGE] * PAGE + positions % PAGE
        hit: Finding | None = None
        for name, view in self.views.items():
            starts = _bytes_at(view)
            inside = np.isin(positions - positions % view.dtype.itemsize, starts)
            if inside.any() and hit is None:
                first = positions[inside][0]
                index = np.argwhere(starts == first - first % view.dtype.itemsize)[0].tolist()
                hit = Finding(Kind.INPUT_MODIFIED, f"the op changed its input {name}{index}")
            positions = positions[~inside]
        if hit is not None and not len(positions):
            return hit
        name, view = list(self.views.items())[-1]
        element = (int(positions[0]) - GUARD) // view.dtype.itemsize
        layout = view.layout
        side = (
            "before"
            if element < layout.start
            else "after"
            if element >= layout.stop
            else "in a gap of"
        )
        message = f"the op wrote {side} {name}, {element - layout.offset} elements from its first"
        return Finding(Kind.OUT_OF_BOUNDS_WRITE, message)


def _bytes_at(view: Operand) -> Array:
    return np.asarray(view.layout.offsets() * view.dtype.itemsize + GUARD)
