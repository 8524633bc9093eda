"""The Numba machinery, and the arithmetic that kernels share. It knows nothing of learning."""
