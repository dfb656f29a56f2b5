"""PyTorch on a GPU, in its deterministic mode: the CPU's idioms, and some that wait less."""

import warnings

import torch
import torch.utils.deterministic

from ..peers import torch_ops
from ..peers.idioms import Ops

OPS = Ops(torch_ops.OPS)


@OPS
def dynamic_stitch(indices, data):
    yield from torch_ops.dynamic_stitch(indices, data)
    indices = [index.long() for index in indices]

    def joined():
        index = torch.cat(indices)
        result = data[0].new_zeros((int(index.max()) + 1, *data[0].shape[1:]))
        return result.index_copy_(0, index, torch.cat(data))

    yield "cat, index_copy_", joined


class Peer:
    OPS = OPS

    def __init__(self, rehearsal: bool):
        self._device = torch.device("cpu" if rehearsal else "cuda:0")
        self.synchronize = (lambda: None) if rehearsal else torch.cuda.synchronize
        self.load = lambda array: torch.from_numpy(array).to(self._device)
        # The idioms load the parts of sparse operands themselves.
        torch_ops.load = self.load
        # An op with no deterministic form, such as histc, then warns and runs as usual.
        torch.use_deterministic_algorithms(True, warn_only=True)
        warnings.simplefilter("ignore")
        # The mode would otherwise fill every new tensor, which no result depends on.
        torch.utils.deterministic.fill_uninitialized_memory = False
        torch.set_float32_matmul_precision("highest")
        hardware = "the CPU" if rehearsal else torch.cuda.get_device_name(self._device)
        self.description = f"PyTorch {torch.__version__} on {hardware}"

    def unload(self, result):
        return torch_ops.unload(result.cpu())

    def copier(self, size_bytes: int):
        source = torch.rand(size_bytes // 4, device=self._device)
        copy = torch.empty_like(source)
        return lambda: copy.copy_(source)
