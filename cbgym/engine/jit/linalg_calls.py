"""Matrix products and `np.linalg`, for stacks of matrices and for mixed float32 and float64."""

import functools
import re
from typing import Any

import numba
import numpy as np

from cbgym.engine.jit.overloads import Function, by_type, depth, dtype_of, plain

_FEW = 100  # up to this many entries, loops multiply faster than a call to BLAS
_SMALL = 24  # up to this size, loops invert a matrix faster than a call to LAPACK


@functools.cache
def einsum(subscripts: str) -> Function:
    """A function of nested loops that does what `np.einsum` does with these subscripts."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms, letters = inputs.split(","), list(dict.fromkeys(inputs.replace(",", "")))
    if not arrow:
        output = "".join(sorted(letter for letter in letters if inputs.count(letter) == 1))
    if not re.fullmatch("[a-zA-Z,]+", inputs) or not set(output) <= set(letters):
        raise ValueError(f"einsum needs a letter for each axis, got {subscripts!r}")
    names = [f"operand{i}" for i in range(len(terms))]
    axes = [
        (f"size_{letter}", f"{name}.shape[{axis}]")
        for name, term in zip(names, terms, strict=True)
        for axis, letter in enumerate(term)
    ]
    lines = [f"{size} = {shape}" for size, shape in axes]
    lines += [f"if {size} != {shape}: raise ValueError('shapes differ')" for size, shape in axes]
    lines += [f"result = np.empty(({''.join(f'size_{each},' for each in output)}), element)"]
    product = " * ".join(f"{n}[{', '.join(t)}]" for n, t in zip(names, terms, strict=True))
    summed = [letter for letter in letters if letter not in output]
    loops = [f"for {each} in range(np.uint64(size_{each})):" for each in (*output, *summed)]
    outer = len(output)
    lines += [" " * level + loop for level, loop in enumerate(loops[:outer])]
    lines += [" " * outer + "total = element(0)"]
    lines += [" " * level + loop for level, loop in enumerate(loops) if level >= outer]
    lines += [" " * len(loops) + f"total += {product}"]
    lines += [" " * outer + f"result[{', '.join(output)}] = total", "return result"]
    body = lines if output else [*lines[: 2 * len(axes)], *lines[2 * len(axes) + 1 : -2]]
    source = "\n ".join([f"def loops({', '.join(names)}):", *body, "return total"])

    def choose(*operands: Any) -> Function | None:
        if list(map(depth, operands)) != list(map(len, terms)):
            return None
        namespace = {"np": np, "element": dtype_of(*operands), "__name__": __name__}
        exec(source, namespace)
        namespace["loops"].__qualname__ = "_".join(["einsum", *terms, output])
        return namespace["loops"]  # type: ignore[no-any-return]

    return by_type(choose)


@by_type
def _for_blas(values: Any, dtype: Any) -> Function:
    if values.dtype == dtype.dtype and values.layout != "A":
        return lambda values, dtype: values
    return lambda values, dtype: np.ascontiguousarray(np.asarray(values, dtype))


_PRODUCTS = {
    (1, 1): "j,j",
    (2, 1): "ij,j",
    (1, 2): "j,jk",
    (2, 2): "ij,jk",
    (3, 1): "aij,j",
    (1, 3): "j,ajk",
    (3, 2): "aij,jk",
    (2, 3): "ij,ajk",
    (3, 3): "aij,ajk->aik",
}


def _products(same_bits: bool) -> dict[Any, Function]:
    """`matmul` and its relatives. With `same_bits` they always call BLAS, as NumPy does."""

    @by_type
    def matmul(left: Any, right: Any) -> Function | None:
        depths, element = (depth(left), depth(right)), dtype_of(left, right)
        if depths not in _PRODUCTS:
            return None
        loops = einsum(_PRODUCTS[depths])
        if max(depths) > 2 or not issubclass(element, np.floating):
            return lambda left, right: loops(left, right)
        limit = -1 if same_bits or element is np.float32 else _FEW

        def product(left: Any, right: Any) -> Any:
            if max(left.size, right.size) <= limit:
                return loops(left, right)
            return np.dot(_for_blas(left, element), _for_blas(right, element))

        return product

    @by_type
    def dot(left: Any, right: Any) -> Function | None:
        if not (depth(left) and depth(right)):
            return lambda left, right: left * right
        if depth(right) > 2 and depth(left) > 1:  # where `dot` and `matmul` differ
            return None
        return lambda left, right: matmul(left, right)

    inner = plain(lambda left, right: dot(left, right.T))
    return {np.matmul: matmul, np.dot: dot, np.inner: inner}


@functools.partial(plain, forceinline=False)
def _eliminate(matrix: Any, right: Any) -> Any:
    """Solve for each column of `right` by Gaussian elimination with partial pivoting."""
    n, columns = right.shape
    if len(matrix) != n or matrix.shape[1] != n:
        raise np.linalg.LinAlgError("the matrix must be square, and match the right-hand side")
    table = np.empty((n, n + columns))
    for i in range(n):
        for j in range(n):
            table[i, j] = matrix[i, j]
        for j in range(columns):
            table[i, n + j] = right[i, j]
    rows, width, row = np.uint64(n), np.uint64(n + columns), np.empty(n + columns)
    for k in range(rows):
        pivot = k
        for i in range(k, rows):
            pivot = i if abs(table[i, k]) > abs(table[pivot, k]) else pivot
        if table[pivot, k] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        inverse = 1 / table[pivot, k]
        for j in range(width):
            row[j] = table[pivot, j] * inverse
            table[pivot, j] = table[k, j]
        for i in range(rows):
            factor = table[i, k]
            for j in range(width):
                table[i, j] -= factor * row[j]
        for j in range(width):
            table[k, j] = row[j]
    result = np.empty((n, columns))
    for i in range(n):
        for j in range(columns):
            result[i, j] = table[i, n + j]
    return result


@plain
def _solve_quickly(matrix: Any, right: Any) -> Any:
    if len(matrix) <= _SMALL:
        return _eliminate(matrix, right)
    with numba.objmode(result="float64[:, ::1]"):  # Numba's own takes ten seconds to compile
        result = np.ascontiguousarray(np.linalg.solve(matrix, right), np.float64)
    return result  # noqa: RET504


@plain
def _solve_as_numpy(matrix: Any, right: Any) -> Any:
    solution = np.linalg.solve(_for_blas(matrix, np.float64), _for_blas(right, np.float64))
    return np.ascontiguousarray(solution)


def _solvers(columns: Function) -> dict[Any, Function]:
    """`np.linalg.solve` and `inv`, from a function that solves for each column of a matrix."""

    @by_type
    def solve(matrix: Any, right: Any) -> Function:
        def for_vector(matrix: Any, right: Any) -> Any:
            result = solve(matrix, right.copy().reshape(len(right), 1))
            return result.reshape(result.shape[:-1])

        def stacked(matrix: Any, right: Any) -> Any:
            result = np.empty((len(matrix), right.shape[-2], right.shape[-1]))
            sides = np.ascontiguousarray(right).reshape(-1, right.shape[-2], right.shape[-1])
            if len(sides) not in (1, len(matrix)):
                raise ValueError("there must be one right-hand side, or one for each matrix")
            for i in range(len(matrix)):
                solution = columns(matrix[i], sides[i % len(sides)])
                for place in np.ndindex(solution.shape):
                    result[i][place] = solution[place]
            return result

        if depth(right) == 1:
            return for_vector
        return stacked if depth(matrix) == 3 else lambda matrix, right: columns(matrix, right)

    inverse = plain(lambda matrix: solve(matrix, np.eye(matrix.shape[-1])))
    return {np.linalg.solve: solve, np.linalg.inv: inverse}


@by_type
def cholesky(matrix: Any) -> Function:
    def stacked(matrix: Any) -> Any:
        result = np.empty(matrix.shape, matrix.dtype)
        for i in range(len(matrix)):
            result[i] = cholesky(matrix[i])
        return result

    # Numba reads the upper triangle, and NumPy the lower.
    return stacked if depth(matrix) == 3 else lambda matrix: np.linalg.cholesky(matrix.T)


@plain
def outer(left: Any, right: Any) -> Any:
    return _OUTER(left.ravel(), right.ravel())


_OUTER = einsum("i,j->ij")
FUNCTIONS = {
    same_bits: _products(same_bits)
    | _solvers(_solve_as_numpy if same_bits else _solve_quickly)
    | {np.outer: outer, np.linalg.cholesky: cholesky}
    for same_bits in (False, True)
}
NEED_SAME_BITS = {"multivariate_normal", "svd", "eig", "eigh"}
"""If eigenvalues repeat, the results of these functions depend on their input's last bits."""
