"""Measures the most float32 multiply-adds that one core can do."""

import ctypes
import functools
import subprocess
import tempfile
import timeit
from pathlib import Path

# Enough independent sums to hide the latency, and few enough to stay in registers.
SOURCE = """
#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef float Vector __attribute__((vector_size(BYTES)));
volatile Vector scale, offset, sink;
extern "C" long spin(long trips) {
  Vector sums[12], a = scale, b = offset;
  for (Vector &sum : sums) sum = sink;
  for (long i = 0; i < trips; ++i)
    _Pragma("GCC unroll 12") for (Vector &sum : sums) sum = sum * a + b;
  for (Vector &sum : sums) sink = sum;
  return trips * 12 * 2 * (BYTES / 4);
}
"""


@functools.cache
def peak_flops() -> float:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "peak.so"))
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-xc++"]
        subprocess.run(["c++", *flags, "-", "-o", library], input=SOURCE, text=True, check=True)
        spin = ctypes.CDLL(library).spin
    spin.restype, trips = ctypes.c_long, ctypes.c_long(5_000_000)
    return spin(trips) / min(timeit.repeat(lambda: spin(trips), number=1, repeat=20))
