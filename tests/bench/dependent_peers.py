"""The Python contenders for many small ops, each of which needs the result of the last."""

import numpy as np

from .timing import sample

STEPS = 1000
SIZE = 16


def rounds(x, matrix, product):
    """A product fuses with nothing, so every step does its own work."""
    for _ in range(STEPS // 2):
        x = product(matrix, x) + 1
    return x


class Contender:
    """Subclasses define `load`, and `run`, which returns the result of `rounds` on the host."""

    def prepare(self, _work: str) -> None:
        rng = np.random.default_rng(0)
        x = rng.random(SIZE, np.float32)
        matrix = rng.permutation(np.eye(SIZE, dtype=np.float32))
        self._operands = self.load(x), self.load(matrix)
        if not np.array_equal(self.run(*self._operands), rounds(x, matrix, np.matmul)):
            raise ValueError("the result is wrong")

    def sample(self, seconds: float) -> list[float]:
        return sample(lambda: self.run(*self._operands), seconds)


class Calls(Contender):
    def __init__(self, address):
        import tensord

        self.client = tensord.connect(address)
        self.load = self.client.put

    def run(self, x, matrix):
        return rounds(x, matrix, self.client.mv).numpy()


class Pipeline(Calls):
    def run(self, x, matrix):
        with self.client.pipeline():
            return super().run(x, matrix)


class Compiled(Calls):
    def __init__(self, address):
        super().__init__(address)
        self.run = self.client.compile(lambda x, m: rounds(x, m, self.client.mv), keep=False)


class Tensorflow(Contender):
    def __init__(self, address):
        import tensorflow as tf

        tf.config.experimental_connect_to_host(address)
        self._tf = tf

    def load(self, x):
        with self._tf.device("/job:worker/task:0/cpu:0"):
            return self._tf.identity(x)

    def run(self, x, matrix):
        # As a column, so that a product is one op and not three.
        with self._tf.device("/job:worker/task:0/cpu:0"):
            return rounds(x[:, None], matrix, self._tf.matmul).numpy()[:, 0]
