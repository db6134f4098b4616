"""Tells, at next to no cost, whether a weight still has the values that a library was built with.

A tensor's version misses what is written through `.data`. So its storage is marked copy-on-write,
with no other owner. Whatever then asks PyTorch for a pointer to write through takes the mark off,
and copies nothing. A hash then decides whether the values have really changed.
"""

import functools
import gc
import hashlib
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from tunefarm.torch.onnx_file import memory_at

is_marked = torch._C._is_cow_tensor
Maps = Callable[[], list[range]]
Lent = Callable[[], set[int]]


class Seal:
    """It lives for just as long as its storage is known to have these bytes."""

    def __init__(self, digest: bytes) -> None:
        self.digest = digest


class Seals:
    """Thread-safe. There is one for the process, since a storage has one mark."""

    def __init__(self) -> None:
        self.round = 0
        """While it stays the same, a storage that is marked has not been written."""
        self._seals: weakref.WeakKeyDictionary[torch.UntypedStorage, Seal] = (
            weakref.WeakKeyDictionary()
        )
        self._lock = threading.Lock()

    def of(self, tensors: Iterable[torch.Tensor]) -> list[Seal | None]:
        """None for each that something could write to without PyTorch."""
        with self._lock:
            maps, lent = functools.cache(private_maps), functools.cache(lent_storages)
            return [self._seal(tensor, maps, lent) for tensor in tensors]

    def _seal(self, tensor: torch.Tensor, maps: Maps, lent: Lent) -> Seal | None:
        storage = tensor.untyped_storage()
        if storage in self._seals and is_marked(tensor):
            return self._seals[storage]
        earlier = self._seals.pop(storage, None)
        if can_be_written_unseen(tensor, lent):
            return None
        if not mark(tensor, maps):
            return None
        self.round += 1
        memory = memory_at(torch._C._data_address(tensor), storage.nbytes())
        digest = hashlib.sha256(memory).digest()
        self._seals[storage] = earlier if earlier and earlier.digest == digest else Seal(digest)
        return self._seals[storage]


def can_be_written_unseen(tensor: torch.Tensor, lent: Lent) -> bool:
    """A storage can no longer be resized once NumPy has had it, which then holds a reference."""
    storage = tensor.untyped_storage()
    has_other_tensors = torch._C._storage_Use_Count(storage._cdata) > 2
    if storage.is_shared() or (has_other_tensors and not storage.resizable()):
        return True
    return (has_other_tensors or tensor._use_count() > 1) and storage._cdata in lent()


def lent_storages() -> set[int]:
    """Those of tensors with an owner that is no view of them, such as a DLPack capsule.

    `__dlpack__` refuses a tensor that requires gradients, so the owner of such a one is autograd.
    """
    plain = (torch.Tensor, torch.nn.Parameter)
    tensors: list[Any] = [one for one in gc.get_objects() if type(one) in plain]
    views = Counter(id(one._base) for one in tensors)
    return {
        one.untyped_storage()._cdata
        for one in tensors
        if one._use_count() > 1 + views[id(one)]
        and not one.requires_grad
        and torch._C._has_storage(one)
    }


def mark(tensor: torch.Tensor, maps: Maps) -> bool:
    """Only PyTorch's own memory can be marked. What a checkpoint's loader mapped is moved there."""
    try:
        torch._lazy_clone(tensor)
    except RuntimeError:
        address = torch._C._data_address(tensor)
        if not any(address in span for span in maps()):
            return False
        storage = tensor.untyped_storage()
        storage._swap_data_ptr_(storage.clone())
        torch._lazy_clone(tensor)
    return bool(is_marked(tensor))


def private_maps() -> list[range]:
    """The addresses of the mapped files that no write reaches."""
    lines = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    return [
        range(*(int(end, 16) for end in span.split(b"-")))
        for span, rights, _, _, inode, *_ in lines
        if rights.endswith(b"p") and inode != b"0"
    ]


seals = Seals()
