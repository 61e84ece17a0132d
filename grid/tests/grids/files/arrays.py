"""`write DIR` saves arrays in every way that NumPy can. `compare DIR` checks the copies that have been made of them."""
import io
import itertools
import sys
from pathlib import Path

import numpy as np


def arrays():
    """By the name of the Rust type that loads them."""
    numbers = np.arange(105).reshape(7, 5, 3) * 1000003 % 113
    for code in "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split():
        yield code, (numbers[:, 0, 0] * 2 + 1 if code[0] == "u" else numbers[:, 0, 0] - 50.25).astype(code)
    for code in "c8", "c16":
        yield code, (numbers[:, 0, 0] + 1j / (1 + numbers[:, 1, 0])).astype(code)
    yield "u1", numbers[:, 0, 0] % 2 == 1
    yield "f8", np.array(2.5)
    yield "f8", np.zeros(0)
    yield "cube", numbers.astype("u8")
    yield "cube", np.zeros((2, 0, 3), "u8")
    yield "tensors", (numbers / 7).astype("f4")
    tag = [("type", "u2"), ("größe", "i2", (1,)), ("λ", "f4")]
    particles = np.zeros(7, [("position", "f8", (3,)), ("tags", tag, (2,)), ("id", "u8")])
    particles["position"], particles["id"] = numbers[:, 0] / 3, numbers[:, 1, 0]
    for offset, (name, *_) in enumerate(tag):
        particles["tags"][name].flat = numbers.flat[offset:]
    yield "particles", particles


command, directory = sys.argv[1], Path(sys.argv[2])
for number, (kind, array) in enumerate(arrays()):
    versions = [3] if kind == "particles" else [1, 2, 3]
    for order, byte_order, version in itertools.product("CF"[:array.ndim or 1], "<>", versions):
        name = f"{kind}-{number}{order}{'lb'[byte_order == '>']}{version}.npy"
        if command == "write":
            with open(directory / name, "wb") as file:
                variant = array.astype(array.dtype.newbyteorder(byte_order), order=order)
                np.lib.format.write_array(file, variant, (version, 0))
        else:
            expected, copy = np.atleast_1d(array.astype("u1") if array.dtype == bool else array), directory / f"copy-{name}"
            loaded, saved = np.load(copy), io.BytesIO()
            assert loaded.dtype == expected.dtype and np.array_equal(loaded, expected), name
            np.save(saved, expected)
            assert saved.getvalue() == copy.read_bytes(), f"{name} is not byte for byte what NumPy writes"
