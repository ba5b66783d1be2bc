"""How much one operation of a formula would compute, judged from its operands before it runs.

A cost counts values of eight bytes. Only operations that can far outgrow their operands have one.
"""

import math
import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Cost: TypeAlias = Callable[..., float]

_MOST_BITS = 10_000  # Python's integers have no limit, and long ones take quadratic time
_MOST_DECIMALS = 1000
_VALUES_PER_BIN = 100  # pandas takes long to name a bin
_COLLECTIONS = (list, tuple, set, frozenset)
_ARRAYS = (np.ndarray, pd.Series, pd.Index, pd.DataFrame, pd.api.extensions.ExtensionArray)


def size_of(value: Any, stored: bool = False) -> float:
    """The number of values held at any depth. A range counts its length, unless `stored` is set."""
    if isinstance(value, range) and not stored:
        return max((value.stop - value.start) // value.step, 0)
    if isinstance(value, int) and not stored:
        return 1 if value.bit_length() <= _MOST_BITS else math.inf
    if isinstance(value, str | bytes):
        return 1 + len(value) / 8
    if isinstance(value, (*_COLLECTIONS, dict)):
        items = value.items() if isinstance(value, dict) else value
        return 1 + sum(size_of(item, stored) for item in items)
    if isinstance(value, np.ndarray | pd.Series) and value.dtype == object:
        return sum(size_of(item, stored) for item in np.ravel(value))
    if isinstance(value, np.ndarray):
        return max(value.size, value.nbytes / 8)
    return int(value.size) if isinstance(value, _ARRAYS) else 1


def cost_of(name: str, operands: list[Any], options: Mapping[str, Any]) -> float:
    """The cost of the function, method or operator of this name. A method's owner comes first."""
    given = [*operands, *options.values()]
    leaves = _leaves(given)
    shapes = [array.shape for array in leaves if isinstance(array, _ARRAYS)]
    cells: float = max(map(math.prod, shapes), default=1)
    if name == "select":  # which broadcasts the items of its lists
        given = [
            item for one in given for item in (one if isinstance(one, list | tuple) else [one])
        ]
    if name in ("array", "asarray", "column_stack"):
        cells = max(cells, sum(map(_cells, leaves)))
    if name not in _DO_NOT_BROADCAST:
        cells = max(cells, _broadcast(shapes), _broadcast([*map(_shape, given)]))
    # NumPy gives each value the size of the longest text, or the size that a type asks for.
    texts = [
        len(text) / 2 for text in leaves if isinstance(text, str) and name not in _MAKE_NO_TEXT
    ]
    item_size = max(
        [1, *map(_dtype_size, given[1:] if name in _TAKE_TYPES else [options.get("dtype")])]
    )
    own = _COSTS[name](*operands, **options) if name in _COSTS else 0
    return max(cells * max([item_size, *texts]), own * item_size)


def _leaves(value: Any) -> list[Any]:
    if not isinstance(value, (*_COLLECTIONS, dict)):
        return [value]
    items = list(value.values() if isinstance(value, dict) else value)
    if not any(issubclass(kind, (*_COLLECTIONS, dict)) for kind in {*map(type, items)}):
        return items
    return [leaf for item in items for leaf in _leaves(item)]


def _cells(value: Any) -> float:
    return size_of(value) if isinstance(value, range) else math.prod(_shape(value))


def _shape(value: Any) -> tuple[int, ...]:
    """The shape that NumPy would give it, found without making the array."""
    if isinstance(value, list | tuple | range) and value:
        return (len(value), *_shape(value[0]))
    return tuple(value.shape) if isinstance(value, _ARRAYS) else ()


def _broadcast(shapes: list[tuple[int, ...]]) -> float:
    """The number of cells in the array that these shapes broadcast to."""
    axes = range(1, max(map(len, shapes), default=0) + 1)
    return math.prod(max(shape[-axis] for shape in shapes if len(shape) >= axis) for axis in axes)


def _dtype_size(dtype: Any) -> float:
    """The size of one item of this type, in values of eight bytes."""
    try:
        return int(np.dtype(dtype).itemsize) / 8
    except (TypeError, ValueError, SyntaxError):
        return 1


def _objects(value: Any) -> list[Any]:
    """The Python objects that an operator would act on one by one. NumPy's numbers are none."""
    if not isinstance(value, _ARRAYS):
        return [value]
    is_numeric = getattr(getattr(value, "dtype", None), "kind", "O") in "biufcmM"
    return [] if is_numeric else np.asarray(value, dtype=object).ravel().tolist()


def _largest(value: Any) -> float:
    """The largest magnitude among its numbers."""
    if isinstance(value, _ARRAYS) and not (objects := _objects(value)):
        return float(np.nan_to_num(np.abs(np.asarray(value, dtype=float))).max(initial=0))
    items = _leaves(objects if isinstance(value, _ARRAYS) else value)
    ends = (max(abs(v.start), abs(v.stop)) if isinstance(v, range) else v for v in items)
    return max((abs(float(v)) for v in ends if isinstance(v, Real)), default=0)


def _mean_sequence_size(value: Any) -> float:
    """The mean size of the texts and lists in it, which * repeats."""
    objects = _objects(value)
    sizes = [size_of(v) - 1 for v in objects if isinstance(v, str | bytes | list | tuple)]
    return sum(sizes) / max(len(objects), 1)


def _product(left: Any, right: Any = 1, /, *rest: Any, **options: Any) -> float:
    """The cost of * where it repeats texts or lists."""
    sides, cost = (left, options.get("other", right)), 0.0
    for repeated, times in (sides, sides[::-1]):
        if isinstance(repeated, list | tuple) and not isinstance(times, int | np.integer):
            if not (_objects(times) or "dtype" in options):
                continue  # NumPy multiplies the numbers in the list
            repeated = np.array(repeated, dtype=object)
        if size := _mean_sequence_size(repeated):
            cells = max(v.size if isinstance(v, _ARRAYS) else 1 for v in (repeated, times))
            cost = max(cost, size * _largest(times) * cells)
    return cost


def _power(*operands: Any, **options: Any) -> float:
    """Powers and shifts of Python's integers. NumPy's own overflow instead."""
    sides = [*operands, *options.values()]
    sides = [options.get("base", sides[0]), options.get("exp", options.get("other", sides[1]))]
    are_python = [any(isinstance(v, int | range) for v in _leaves(_objects(s))) for s in sides]
    in_objects = any(
        is_python and _shape(s) for is_python, s in zip(are_python, sides, strict=True)
    )
    if not (all(are_python) or in_objects or options.keys() & {"dtype", "signature", "out"}):
        return 0
    base, exponent = map(_largest, sides)
    return math.inf if exponent * math.log2(max(base, 2)) > _MOST_BITS else 0


def _formatting(template: Any, *rest: Any, **options: Any) -> float:
    """The cost of % on text, which has no bound if a width is * or has three digits."""
    texts = (text for text in _objects(template) if isinstance(text, str | bytes))
    return math.inf if any(re.search(r"\*|\d{3}", str(text)) for text in texts) else 0


def _rounding(*operands: Any, **options: Any) -> float:
    digits = [*operands[1:2], options.get("ndigits"), options.get("decimals")]
    return math.inf if _largest(digits) > _MOST_DECIMALS else 0


def _arange(*operands: Any, **options: Any) -> float:
    given = dict(zip(("start", "stop", "step", "dtype"), operands, strict=False)) | options
    start, stop, step = given.get("start", 0), given.get("stop"), given.get("step")
    if stop is None:
        start, stop = 0, start
    if isinstance(start, str):  # dates, in the unit that the type names
        start, stop = np.array([start, stop], dtype=given.get("dtype"))
    return float(np.asarray((stop - start) / (1 if step is None else step)).astype(float))


def _linspace(start: Any = 0, stop: Any = 0, num: Any = 50, *rest: Any, **options: Any) -> float:
    return _largest(num) * _broadcast([_shape(start), _shape(stop)])


def _cut(x: Any, bins: Any = 0, *rest: Any, q: Any = 0, **options: Any) -> float:
    return _VALUES_PER_BIN * max(_shape(n)[0] if _shape(n) else _largest(n) for n in (bins, q))


def _differences(a: Any = 0, n: Any = 1, *rest: Any, **options: Any) -> float:
    return 0 if isinstance(a, pd.Series) and n == 1 else _largest(n) * max(_cells(a), 100)


def _indexing(a: Any = 0, *choices: Any, **options: Any) -> float:
    """The cost of indexing or of quantiles, each of which can give a whole slice of a table."""
    arrays = [v for v in _leaves([choices, options]) if isinstance(v, _ARRAYS)]
    count = max(_broadcast([*map(_shape, [*arrays, *choices, *options.values()])]), 1)
    shape = _shape(a) or (1,)
    return (
        count * math.prod(shape) / max(min(shape) if options or len(choices) > 1 else shape[0], 1)
    )


def _lags(x: Any, periods: Any = 1, *rest: Any, **options: Any) -> float:
    return max(_cells(x), 1000) * _cells(periods)


def _running_total(a: Any = 0, *rest: Any, **options: Any) -> float:
    """The cost of summing texts or lists, where each addition copies all that came before."""
    return _mean_sequence_size(a) * _cells(a) ** 2 if isinstance(a, _ARRAYS) else 0


def _replacing(text: Any, *operands: Any, **options: Any) -> float:
    """The cost of replacing text, on the assumption that only some of its characters match."""
    texts = [new for new in _leaves([operands, options]) if isinstance(new, str | bytes)]
    return _mean_sequence_size(text) * _cells(text) * max(map(len, texts), default=0) / 4


def _tensor(*bases: Any, constraints: Any = None) -> float:
    """The cost of a tensor product of spline bases, whose width is the product of theirs."""
    width = math.prod(math.prod(_shape(basis)[1:]) for basis in bases)
    return width * (sum(_shape(bases[0])[:1]) + (0 if constraints is None else width))


_NAMES: dict[Cost, str] = {
    _product: "mul multiply",
    _power: "pow power lshift left_shift",
    _formatting: "mod remainder",
    _rounding: "round around",
    _arange: "arange",
    _linspace: "linspace",
    _cut: "cut qcut",
    _differences: "diff",
    _indexing: "getitem quantile percentile nanquantile nanpercentile",
    _lags: "shift",
    _running_total: "sum cumsum",
    _replacing: "replace",
    _tensor: "te",
}
_COSTS = {name: cost for cost, names in _NAMES.items() for name in names.split()}
_TAKE_TYPES = {"astype", "array", "asarray", "to_numpy", "arange", "linspace"}
_DO_NOT_BROADCAST = set("isin map replace cut digitize interp getitem C bs ns cr cc te s".split())
_MAKE_NO_TEXT = set("eq ne isin C contains startswith endswith to_datetime".split())
