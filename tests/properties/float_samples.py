"""Floats from the whole range of a dtype, crowded where functions are hard to get right."""

import ml_dtypes
import numpy as np
from drawing import COMPLEXES


def part_dtype(dtype):
    return np.finfo(dtype).dtype if dtype in COMPLEXES else dtype


def special_values(dtype):
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1.5, 2, 3, info.max, np.inf]
    return np.array([*map(float, sizes), *(-float(x) for x in sizes), np.nan]).astype(dtype)


def _from_bits(bits, dtype):
    return bits.astype(f"uint{8 * dtype.itemsize}").view(dtype)


def _near(centres, dtype, rng):
    """Some are neighbours of their centre, and some up to a thousandth away."""
    bits = centres.astype(dtype).view(f"int{8 * dtype.itemsize}")
    reach = 2 ** rng.integers(1, max(ml_dtypes.finfo(dtype).nmant - 9, 3), len(centres))
    return _from_bits(bits + rng.integers(-reach, reach), dtype)


def reals(dtype, count, rng):
    """About `count` of them, shuffled; of a 16-bit dtype, all."""
    if dtype.itemsize == 2:
        return rng.permutation(_from_bits(np.arange(2**16), dtype))
    info, share = ml_dtypes.finfo(dtype), count // 8
    signs = rng.choice([-1, 1], share)
    limits = np.log([float(info.max), float(info.tiny), float(info.smallest_subnormal)])
    landmarks = [1, 1, 1, 2, 0.5, 0.5**0.5, 2**0.5, np.log(2), *limits, limits[0] + np.log(2)]
    groups = [
        _from_bits(rng.integers(0, 2**64, 2 * share, np.uint64), dtype),
        rng.uniform(-1, 1, share),
        rng.standard_normal(share) * 4,
        rng.uniform(-1.1, 1.1, share) * limits[0],
        signs * 2 ** rng.uniform(-30, 40, share),
        _near(signs * rng.choice(landmarks, share), dtype, rng),
        _near(signs * np.rint(2 ** rng.uniform(0, 24, share)) * np.pi / 2, dtype, rng),
        special_values(dtype),
    ]
    return rng.permutation(np.concatenate([group.astype(dtype) for group in groups]))


def from_parts(real, imag, dtype):
    z = np.empty(len(real), dtype)
    z.real, z.imag = real, imag
    return z


def every_pair(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def finite_complexes(dtype, count, rng):
    real, imag = (reals(part_dtype(dtype), count, rng) for _ in range(2))
    z = from_parts(real, imag, dtype)
    on_circle = np.exp(1j * rng.uniform(-4, 4, count // 8))
    return rng.permutation(np.concatenate([z[np.isfinite(z)], on_circle.astype(dtype)]))
