"""Builds and calls the operators."""

import ctypes
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import torch
from torch import Tensor

CRATE = Path(__file__).parents[2] / "fused-operators/src"
WIDTH, LANES = 64, 16
# The operators' tensors. Without bfloat16, the factors of their matrix products are fixed point.
DTYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
FIXED_POINT_ONE = 1024
loaded: ctypes.CDLL | None = None


def enable(cache: Path) -> bool:
    """Builds and loads the operators if this machine has AVX2 and a Rust compiler."""
    global loaded  # noqa: PLW0603
    if not (torch.cpu._is_avx2_supported() and shutil.which("rustc")):
        return False
    sources = b"".join(path.read_bytes() for path in sorted(CRATE.rglob("*.rs")))
    rustc = ["rustc", "-Ctarget-cpu=native"]
    # Machines with different CPUs may share the cache.
    features = subprocess.check_output([*rustc, "--print=cfg"])
    built = cache / f"fused-operators-{hashlib.sha256(sources + features).hexdigest()[:16]}.so"
    if not built.exists():
        # Another run may be building too, and rustc names its intermediate files by the stem.
        unfinished = built.with_stem(f"{built.stem}-{os.getpid()}")
        options = ["--edition=2024", "--crate-type=cdylib", "-Copt-level=3", "-Ccodegen-units=1"]
        subprocess.run([*rustc, *options, "-o", unfinished, CRATE / "lib.rs"], check=True)
        unfinished.replace(built)
    loaded = ctypes.CDLL(str(built))
    return True


def applies(x: Tensor) -> bool:
    return loaded is not None and x.is_cpu and x.dtype == DTYPE


def factors(matrix: Tensor) -> Tensor:
    """In the 16 bits that the operators multiply."""
    if torch.bfloat16 == DTYPE:
        return matrix.bfloat16()
    return (FIXED_POINT_ONE * matrix).round().clamp(-(2**15), 2**15 - 1).short()


def call(name: str, *arguments: Tensor | tuple[int | Tensor, ...]) -> None:
    """Passes a contiguous tensor as a pointer, and a tuple as one to a C struct of sizes and pointers."""

    def word(value: int | Tensor) -> int:
        assert isinstance(value, int) or value.is_contiguous()
        return value if isinstance(value, int) else value.data_ptr()

    assert loaded
    loaded[name](
        *(
            (ctypes.c_size_t * len(each))(*map(word, each)) if isinstance(each, tuple) else ctypes.c_void_p(word(each))
            for each in arguments
        )
    )
