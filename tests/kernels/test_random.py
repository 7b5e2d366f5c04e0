import numpy as np
import pytest
from scipy import stats

from spikefast.kernels import _simd

pytestmark = pytest.mark.usefixtures("instruction_set")


def splitmix64(counter):
    while True:
        counter = z = (counter + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def xoshiro128pp(s, count):
    def rotate(x, k):
        return (x << k | x >> 32 - k) % 2**32

    for _ in range(count):
        yield (rotate((s[0] + s[3]) % 2**32, 7) + s[0]) % 2**32
        t = (s[1] << 9) % 2**32
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= t
        s[3] = rotate(s[3], 11)


def test_bits_are_the_published_generators():
    assert next(splitmix64(1234567)) == 6457827717110365317
    assert list(xoshiro128pp([1, 2, 3, 4], 4)) == [641, 1573767, 3222811527, 3517856514]
    seeds = splitmix64(99)
    for unit in range(2):
        for lane in _simd.draw("bits", 20, key=99, unit=unit).T:
            state = [half for _ in range(2) for half in divmod(next(seeds), 2**32)[::-1]]
            assert list(lane) == list(xoshiro128pp(state, 20))


@pytest.mark.parametrize(
    ("kind", "degrees", "law"),
    [("normal", 0, stats.norm), ("exponential", 0, stats.expon)]
    + [("chi", k, stats.chi(k)) for k in (1, 2, 3, 10, 500, 10**6)],
)
def test_samplers_follow_scipy(kind, degrees, law):
    draws = _simd.draw(kind, 20_001, key=degrees, degrees=degrees).ravel().astype(float)
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4
    far_out = np.count_nonzero(draws > law.isf(1e-3))
    assert stats.binomtest(far_out, len(draws), 1e-3).pvalue > 1e-4


def test_normals_are_independent_across_lanes_and_pairs():
    draws = _simd.draw("normal", 100_000, key=5).reshape(-1, 32).astype(float)
    uniforms = stats.norm.cdf(draws) - 0.5
    correlations = np.corrcoef(np.c_[uniforms, abs(uniforms)].T) - np.eye(64)
    assert abs(correlations).max() < 5 / len(draws) ** 0.5
