import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil

from oeelm.kernels import simd


def test_products_are_right_with_the_other_kind_of_processors_vectors(tmp_path):
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in ("matrices", "triangle")]
    code = (
        "import sys, pytest; from oeelm.kernels import simd; simd._BYTES = 96 - simd._BYTES;"
        f" sys.exit(pytest.main(['-q', '-p', 'no:cacheprovider', *{files}]))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert result.returncode == 0, result.stdout.decode()


def test_a_large_array_takes_memory_only_where_it_is_written():
    before = psutil.Process().memory_info().rss
    array = simd.aligned_zeros((1000, 100_000))
    array[0] = 1.0
    assert psutil.Process().memory_info().rss - before < array.nbytes / 10
    assert array.ctypes.data % 64 == 0
    assert np.count_nonzero(array[:2]) == 100_000
