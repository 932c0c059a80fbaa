"""Matrix products on a CPU, outside autograd, by the quicker of torch's two libraries.

torch multiplies with MKL, which leaves AVX-512 unused on AMD's processors. There oneDNN, which
torch also carries, is twice as fast. Under autocast a product is made in bf16, and added in fp32.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

_CPU = torch.cpu.get_capabilities()
_IS_WIDE_AMD = "AMD" in _CPU.get("cpu_name", "") and _CPU.get("avx512_f", False)
USE_ONEDNN = _IS_WIDE_AMD and torch.backends.mkldnn.is_available()

_LEAST_WORK = 2**21  # multiplications; below this, calling oneDNN costs more than it saves
_MOST_ROWS, _ROW_MULTIPLE = 512, 64
_ALIGNMENT = 64


def large_empty(like: Tensor, *shape: int) -> Tensor:
    """Like `new_empty`. NumPy asks Linux for huge pages and torch does not, and first touching
    a step's buffers 4 kB at a time takes an eighth of the step."""
    size = math.prod(shape) * like.element_size()
    block = np.empty(size + _ALIGNMENT, np.uint8)
    # A product's rounding can depend on its alignment, which must not vary between runs.
    start = -block.ctypes.data % _ALIGNMENT
    return torch.from_numpy(block[start : start + size]).view(like.dtype).view(shape)


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, for shapes that recur: oneDNN compiles a kernel for each new one."""
    return _onednn(a, b) if _suits_onednn(a, b) else a @ b


def add_product(out: Tensor, a: Tensor, b: Tensor) -> None:
    """out += a @ b, for shapes that recur."""
    if torch.is_autocast_enabled("cpu"):
        out += a @ b
    elif _suits_onednn(a, b):
        out += _onednn(a, b)
    else:
        out.addmm_(a, b)


def add_by_rows(out: Tensor, rows: Tensor, b: Tensor) -> Tensor:
    """out += rows @ b, for any number of rows: (N, O) += (N, I) @ (I, O)."""
    for part, regular in _parts(len(rows)):
        (add_product if regular else Tensor.addmm_)(out[part], rows[part], b)
    return out


def sum_over_rows(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right, a weight's gradient, for any number of rows: (N, O), (N, I) to (O, I)."""
    if not _goes_by_parts():
        return left.T @ right
    # oneDNN copies its first operand if it is transposed, so that is the narrower one.
    out = left.new_zeros(right.shape[1], left.shape[1])
    for part, regular in _parts(len(left)):
        (add_product if regular else Tensor.addmm_)(out, right[part].T, left[part])
    return out.T.contiguous()


def _parts(rows: int) -> Iterator[tuple[slice, bool]]:
    """Spans of a few regular sizes for oneDNN, then what is left over."""
    regular = rows - rows % _ROW_MULTIPLE if _goes_by_parts() else 0
    for start in range(0, regular, _MOST_ROWS):
        yield slice(start, min(start + _MOST_ROWS, regular)), True
    yield slice(regular, rows), False


def _goes_by_parts() -> bool:
    """In bf16, torch itself turns to oneDNN, on any processor."""
    return USE_ONEDNN or torch.is_autocast_enabled("cpu")


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    return USE_ONEDNN and a.dtype == torch.float32 and len(a) * b.numel() >= _LEAST_WORK


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    # A weight with gaps between its rows would get a reference kernel, thousands of times slower.
    weight = b.T if b.T.is_contiguous() else b.contiguous().T
    return torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")
