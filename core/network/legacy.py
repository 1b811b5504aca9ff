"""Reading the non-zip files of PyTorch before 1.6, which ``torch.load`` no longer reads safely.

Such a file is five pickles (a magic number, a version, system facts, the object and the order of
its storages), and then each storage's length and bytes.
"""

import os
import pickle
from collections import OrderedDict
from typing import Any, BinaryIO

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
}


class _TensorUnpickler(pickle.Unpickler):
    """Builds plain containers and tensors. It imports nothing, so the file can call nothing."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="utf-8")
        self.storages: dict[str, Tensor] = {}
        self._room = os.fstat(file.fileno()).st_size

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, size, stride, *_: _view(
                    storage, offset, size, stride
                )
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGES:
                return _STORAGES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, saved: Any) -> Tensor:
        _, dtype, key, _, length, view = saved
        if key not in self.storages:
            self._room -= length * dtype.itemsize
            if self._room < 0:
                raise pickle.UnpicklingError("the storages are larger than the file")
            self.storages[key] = torch.empty(length, dtype=dtype)
        if view is not None:
            raise pickle.UnpicklingError("views of storages are not supported")
        return self.storages[key]


def _view(storage: Tensor, offset: int, size: tuple[int, ...], stride: tuple[int, ...]) -> Tensor:
    tensor = storage.as_strided(size, stride, offset)
    if tensor.numel() > storage.numel():
        raise pickle.UnpicklingError("a tensor is larger than its storage")
    return tensor


def read_legacy(file: BinaryIO) -> Any:
    """The saved object. Raises if the file is damaged, or holds more than tensors and numbers."""
    magic, _version, _system = (_TensorUnpickler(file).load() for _ in range(3))
    if magic != _MAGIC:
        raise pickle.UnpicklingError("not a PyTorch file")
    reader = _TensorUnpickler(file)
    saved = reader.load()
    for key in _TensorUnpickler(file).load():
        storage = reader.storages.pop(key)
        length = int.from_bytes(file.read(8), "little")
        read = file.readinto(storage.numpy())  # type: ignore[attr-defined]
        if (length, read) != (len(storage), storage.nbytes):
            raise pickle.UnpicklingError("cut short")
    if reader.storages:
        raise pickle.UnpicklingError("storages are missing")
    return saved
