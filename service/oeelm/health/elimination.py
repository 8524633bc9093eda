"""Solves small positive definite systems within a kernel, where LAPACK is out of reach."""

from oeelm.kernels.compiled import Floats, kernel


@kernel
def eliminate(system: Floats, start: int, stop: int) -> None:
    """Gauss-Jordan elimination of the unknowns from `start` to `stop`, in place.

    Once all are done, the columns right of the square hold the solutions, and rows below it hold
    the Schur complement. An unknown whose pivot rounding has spoiled is set to zero.
    """
    for i in range(start, stop):
        pivot, row = system[i, i], system[i, i + 1 :]
        inverse = 1 / pivot if pivot > 0 else 0.0
        for k in range(len(row)):
            row[k] *= inverse
        for j in range(len(system)):
            factor, other = system[j, i], system[j, i + 1 :]
            for k in range(len(row) if j != i else 0):
                other[k] -= factor * row[k]
