"""The ops in PyTorch."""

import os

import numpy as np
import torch

from ..operands import Rows, Sparse
from .elementwise import CHAINS, add_elementwise
from .idioms import Ops, prepared, spanning, target

OPS = Ops()

torch.set_grad_enabled(False)
torch.set_num_threads(len(os.sched_getaffinity(0)))

load = torch.from_numpy


def unload(result):
    if result.layout == torch.strided:
        return result.numpy()
    entries = result.to_sparse_coo().coalesce()
    return Sparse(tuple(entries.shape), entries.indices().numpy().T, entries.values().numpy())


def _coo(x):
    indices = load(np.ascontiguousarray(x.indices.T))
    return torch.sparse_coo_tensor(indices, load(x.values), x.shape, is_coalesced=x.canonical)


def _layouts(*operands):
    """Yields each layout's name, and functions that give the sparse `operands` in it."""
    yield "COO", [prepared(x, _coo(x).coalesce) for x in operands]
    if all(len(x.shape) == 2 for x in operands):
        yield "CSR", [_csr(x) for x in operands]


def _csr(x):
    if not x.canonical:
        return _coo(x).to_sparse_csr
    offsets, columns = (load(part.astype(np.int32)) for part in (x.row_offsets(), x.indices[:, 1]))
    return prepared(x, lambda: torch.sparse_csr_tensor(offsets, columns, load(x.values), x.shape))


def _index_forms(x, index):
    """The index for `scatter` and `gather`, and the vector for `index_*` where there is one."""
    if isinstance(index, Rows):
        return index.ids[:, None].expand(-1, index.width), index.ids
    return index.long(), index if x.ndim == 1 else None


def _packed(view):
    return view.clone(memory_format=torch.contiguous_format)


def _lined_up(x, y, axes):
    order, shape = spanning(x, axes)
    return y.permute(order).reshape(shape)


@OPS
def flip(x, axes=None):
    yield "flip", lambda: x.flip(axes or list(range(x.ndim)))


@OPS
def histc(x, bins, min=0, max=0):
    yield "histc", lambda: torch.histc(x, bins, min, max)
    yield "histogram", lambda: torch.histogram(x, bins, range=None if min == max else (min, max))[0]


@OPS
def bincount(x, weights=None):
    yield "bincount", lambda: torch.bincount(x, weights)


@OPS
def meshgrid(tensors, indexing="ij"):
    yield "meshgrid", lambda: list(map(_packed, torch.meshgrid(*tensors, indexing=indexing)))


def _update(elementwise, by_slices):
    def idioms(x, axis, index, src, in_place=False):
        for method, form in zip((elementwise, by_slices), _index_forms(x, index), strict=True):
            if method and form is not None:
                start = target(x, torch.clone, in_place)
                yield method, lambda m=method, i=form, s=start: getattr(s(), m)(axis, i, src)

    return idioms


# index_copy_ leaves open which of two writes to one place wins.
OPS.update(scatter=_update("scatter_", None), scatter_add=_update("scatter_add_", "index_add_"))


@OPS
def gather(x, axis, index):
    full, vector = _index_forms(x, index)
    yield "gather", lambda: x.gather(axis, full)
    if vector is not None:
        yield "index_select", lambda: x.index_select(axis, vector)
        yield "x[index]", lambda: x[vector]


@OPS.add_broadcasts
def _broadcast(function, x, y, axes=None, in_place=False):
    y = _lined_up(x, y, axes)
    if in_place:
        yield "add_", lambda: x.add_(y)
    else:
        yield "operator", lambda: function(x, y)


@OPS
def broadcast_copy(x, y, axes=None):
    y = _lined_up(x, y, axes)
    yield "expand.clone", lambda: _packed(y.expand_as(x))


@OPS
def dynamic_partition(data, partitions, num_partitions):
    def sort():
        order = partitions.to(torch.uint8 if num_partitions <= 256 else torch.int32).argsort(
            stable=True
        )
        sizes = partitions.bincount(minlength=num_partitions).tolist()
        return data.index_select(0, order).split(sizes)

    yield "argsort", sort
    if num_partitions <= 8:
        yield "masks", lambda: [data[partitions == p] for p in range(num_partitions)]


@OPS
def dynamic_stitch(indices, data):
    indices = [index.long() for index in indices]

    def copy():
        rows = max(int(index.max()) for index in indices) + 1
        result = data[0].new_zeros((rows, *data[0].shape[1:]))
        for index, part in zip(indices, data, strict=True):
            result.index_copy_(0, index, part)
        return result

    yield "index_copy_", copy


def _same_name(name):
    def idioms(a, b, x=None, **scales):
        operands = (a, b) if x is None else (x, a, b)
        yield name, lambda: getattr(torch, name)(*operands, **scales)
        if a.dtype == torch.float16:
            yield "@ in float32", lambda: (a.float() @ b.float()).half()

    return idioms


for _name in ("mm", "mv", "ger", "bmm", "addmm", "addmv", "addr", "baddbmm", "addbmm"):
    OPS[_name] = _same_name(_name)


@OPS
def cross(a, b, axis=-1):
    yield "cross", lambda: torch.linalg.cross(a, b, dim=axis)


@OPS
def diag(x, diagonal=0):
    yield "diag", lambda: torch.diag(x, diagonal)


@OPS
def nonzero(x):
    yield "nonzero", x.nonzero


@OPS
def sparse_add(a, b):
    if isinstance(b, Sparse):
        for name, (left, right) in _layouts(a, b):
            yield name, lambda left=left, right=right: left() + right()
    else:
        for name, (left,) in _layouts(a):
            yield name, lambda left=left: b + left()


@OPS
def sparse_concat(tensors, axis):
    parts = [_coo(x) for x in tensors]
    # Joined along the first axis, canonical parts need no sorting.
    in_order = not axis and all(x.canonical for x in tensors)
    finish = (lambda x: x) if in_order else torch.Tensor.coalesce
    yield "cat", lambda: finish(torch.cat(parts, axis))


@OPS
def sparse_reduce_sum(x, axes):
    for name, (source,) in _layouts(x):
        yield name, lambda s=source: s().sum(axes, keepdim=True).to_dense().squeeze(axes)


@OPS
def sparse_reorder(x):
    yield "coalesce", _coo(x).coalesce


@OPS
def sparse_dense_matmul(a, b, adjoint_a=False):
    entries, compressed = _coo(a), _csr(a)
    for name, left in {"CSR": compressed, "COO": lambda: entries}.items():
        yield name, lambda left=left: (left().t() if adjoint_a else left()) @ b
    if not adjoint_a:
        yield "sparse.mm with reduce", lambda: torch.sparse.mm(compressed(), b, "sum")
        if b.shape[1] == 1:
            yield "CSR mv", lambda: (compressed() @ b[:, 0])[:, None]


@OPS
def to_dense(x):
    for name, (source,) in _layouts(x):
        yield name, lambda source=source: source().to_dense()


@OPS
def to_sparse(x, layout="coo"):
    source = _coo(x) if isinstance(x, Sparse) else x
    yield f"to_sparse_{layout}", getattr(source, f"to_sparse_{layout}")


@OPS
def matmul(a, b):
    yield "@", lambda: a @ b


@OPS
def search(x, queries, k=10, metric="dot"):
    if metric == "dot":
        yield "@, topk", lambda: tuple((queries @ x.T).topk(k))


@OPS
def chain(formula, x, y):
    yield "eager", lambda: CHAINS[formula](torch, x, y)


add_elementwise(
    OPS,
    torch,
    {
        "bitwise_invert": torch.bitwise_not,
        "cast": lambda x, dtype: x.to(getattr(torch, dtype), copy=True),
        "conj": lambda x: x.conj_physical() if x.is_complex() else x.clone(),
        "equal": torch.eq,
        "gelu": torch.nn.functional.gelu,
        "positive": torch.clone,
        "real": lambda x: x.real.clone(),
        "silu": torch.nn.functional.silu,
    },
)
