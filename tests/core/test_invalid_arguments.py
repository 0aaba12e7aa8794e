"""Valid calls with one argument perturbed: each must return or raise, and not crash or hang.

`make sanitize` also detects out-of-bounds accesses that do not crash. After a crash, run the test
with `-s`: the last line names the argument.
"""

import ast
import contextlib
import dataclasses
import enum
import faulthandler
import inspect
import sys
from functools import cache, partial
from pathlib import Path

import dask
import numpy as np
import pytest
from support.calls import (
    CORE_FUNCTIONS,
    OPTION_STRUCTS,
    CoreCall,
    copy_if_array,
    make_method_calls,
    make_public_calls,
    record_core_calls,
)
from support.memory import limit_address_space

import napari_sna as sna
from napari_sna import _core
from napari_sna.measurements.outlines import trace_outlines

pytestmark = pytest.mark.filterwarnings("ignore")

CALLS = make_public_calls(14)
HIERARCHY, CLASSES = CALLS["segment"](), CALLS["cluster"]()
METHODS = make_method_calls(HIERARCHY, CLASSES)
RING = {"edges": np.uint32([[0, 1], [1, 2], [2, 0]]), "costs": np.float32([1, 2, -2]), "n_nodes": 3}
# No call in `CALLS` reaches these: they run at import, in `io` or only in tests.
DIRECT_CALLS = [
    *record_core_calls(lambda: list(trace_outlines(HIERARCHY[0] % 3, None, 1)))[1:],
    CoreCall(_core.list_distances),
    CoreCall(_core.compute_hcf_labels, **RING, n_labels=2),
    CoreCall(
        _core.sample_gibbs_chain,
        **RING,
        n_labels=2,
        temperature=1.0,
        n_sweeps=2,
        seed=0,
        metropolis=False,
    ),
]
CORE_CALLS = {call.func.__name__: call for call in DIRECT_CALLS} | {
    f"{core_call.func.__name__} for {name}": core_call
    for name, call in (CALLS | METHODS).items()
    for core_call in record_core_calls(call)
}

INTEGERS = [0, 1, 2, -1, 999, 2**30 + 1, 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 1, -(2**63), 2**70]
FLOATS = [0.0, -1.0, 1e-44, 1e-20, 1e19, 3e38, -3e38, 1e300, np.nan, np.inf, -np.inf]
WRONG_TYPES = [None, "text", [], [[1], [2, 3]], 1j, object(), np.ones((2, 2))]
DTYPES = [bool, "i1", "u8", "f2", ">f4", "g", "c8", object]


def generate_invalid_contents(array, rng):
    """Yield arrays with the shape and dtype of `array`, and other values."""
    yield from (array[::-1], np.roll(array, 1), rng.permuted(array))
    yield np.frombuffer(rng.bytes(array.nbytes), array.dtype).reshape(array.shape)
    values = FLOATS
    if array.dtype.kind in "biu":
        values = [0, 1, -1, 2**31, array.size, int(array.max(initial=0)) + 1]
    for value in values:
        for fraction in (0.2, 1):
            is_replaced = rng.random(array.shape) < fraction
            is_replaced.flat[:1] = True
            yield np.where(is_replaced, np.array(value).astype(array.dtype), array)
    for field in array.dtype.names or ():
        for column in generate_invalid_contents(array[field], rng):
            records = array.copy()
            records[field] = column
            yield records


def generate_invalid_arrays(array, rng):
    yield from (array[:0], array[..., :0], array[1:], array[..., 1:], array[:1], array[..., :1])
    yield from (array[None], array.ravel(), array.T, array.reshape(-1, 1), np.asfortranarray(array))
    yield from (np.concatenate([array, array], axis) for axis in (0, -1))
    if fields := array.dtype.names:  # NumPy cannot cast records to a scalar dtype.
        yield from (np.ones(array.shape, dtype) for dtype in DTYPES)
        yield from (array.astype(array.dtype.newbyteorder()), array[[fields[-1]]])
    else:
        yield from (array.astype(dtype) for dtype in DTYPES)
    unaligned = bytearray(1) + array.tobytes()
    yield np.frombuffer(unaligned, array.dtype, offset=1).reshape(array.shape)
    yield np.ma.masked_array(array, rng.random(array.shape) < 0.5)
    yield np.broadcast_to(np.ones((), array.dtype), (2**50, *array.shape[1:]))
    yield from generate_invalid_contents(array, rng)


def generate_invalid_values(value, rng):
    """Yield replacements for the argument `value`."""
    if isinstance(value, np.ndarray):
        yield from generate_invalid_arrays(value, rng)
    elif isinstance(value, CoreCall):
        yield from (constructor for _, constructor in generate_invalid_calls(value))
    elif isinstance(value, enum.Enum):
        yield from (*type(value), -1, 999)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: invalid} for invalid in generate_invalid_values(item, rng))
    elif isinstance(value, list | tuple) and value:
        yield from (value[1:], value[::-1], value * 2)
        for i, item in enumerate(value):
            for invalid in generate_invalid_values(item, rng):
                yield (*value[:i], invalid, *value[i + 1 :])
    elif isinstance(value, bool):
        yield not value
    else:
        yield from INTEGERS if isinstance(value, int) else [1, 2**31, *FLOATS]
    yield from WRONG_TYPES


@cache
def read_core_parameters():
    """Return the parameter names of each function and constructor in the generated stub."""
    stub = ast.parse(Path(sna.__file__).with_name("_core.pyi").read_text(encoding="utf-8"))
    signatures = {
        node.name: function.args
        for node in stub.body
        for function in ast.walk(node)
        if isinstance(function, ast.FunctionDef) and function.name in (node.name, "__init__")
    }
    return {
        name: [p.arg for p in signature.args + signature.kwonlyargs if p.arg != "self"]
        for name, signature in signatures.items()
    }


def get_arguments(call):
    """Return the arguments of `call` by name, with a Python function's defaults."""
    if isinstance(call, CoreCall):
        names = read_core_parameters()[call.func.__name__]
        return dict(zip(names, call.args, strict=False)) | call.keywords
    return {name: p.default for name, p in inspect.signature(call).parameters.items()}


def replace_arguments(call, replacements):
    """Return `call` with `replacements`, and with copies of its other arrays."""
    keywords = {key: copy_if_array(value) for key, value in get_arguments(call).items()}
    return type(call)(call.func, **keywords | replacements)


def generate_invalid_calls(call):
    """Yield a description and a partial function for each perturbation of one argument."""
    rng = np.random.default_rng(0)
    for name, value in get_arguments(call).items():
        for index, invalid in enumerate(generate_invalid_values(value, rng)):
            if name in ("sweeps", "sweep_count") and isinstance(invalid, int) and invalid > 999:
                continue  # Valid, but too slow.
            yield f"{name}, perturbation {index}", replace_arguments(call, {name: invalid})


def run_ignoring_exceptions(cases):
    for description, call in cases:
        print(description, flush=True)
        with contextlib.suppress(Exception):
            call()


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Any string is a valid output path.
    faulthandler.dump_traceback_later(600, exit=True, file=sys.__stderr__)
    with dask.config.set(scheduler="synchronous"):
        yield
    faulthandler.cancel_dump_traceback_later()


def test_calls_cover_every_core_parameter():
    parameters = read_core_parameters()
    assert parameters.keys() == (CORE_FUNCTIONS | OPTION_STRUCTS).keys()
    covered, pending = {}, list(CORE_CALLS.values())
    while pending:
        call = pending.pop()
        arguments = get_arguments(call)
        covered.setdefault(call.func.__name__, set()).update(arguments)
        pending += [value for value in arguments.values() if isinstance(value, CoreCall)]
    assert covered == {name: set(names) for name, names in parameters.items()}


def test_calls_cover_every_public_function():
    functions = {name for name in sna.__all__ if inspect.isfunction(getattr(sna, name))}
    # These reach the engine only through calls that are listed.
    assert {call.func.__name__ for call in CALLS.values()} | {"load", "train_model"} == functions
    methods = {name for name, value in vars(sna.Hierarchy).items() if inspect.isfunction(value)}
    assert {name for name in methods if name[0] != "_"} <= {*METHODS, "save"}


@pytest.mark.parametrize("call", CORE_CALLS.values(), ids=CORE_CALLS)
def test_core_function_does_not_crash(call):
    replace_arguments(call, {})()  # On copies, because refine_contours modifies `base`.
    run_ignoring_exceptions(generate_invalid_calls(call))


@pytest.mark.parametrize("call", (CALLS | METHODS).values(), ids=CALLS | METHODS)
def test_public_function_does_not_crash(call):
    call()
    run_ignoring_exceptions(generate_invalid_calls(call))


def test_save_and_load_do_not_crash():
    HIERARCHY.save("saved.sna")
    run_ignoring_exceptions(generate_invalid_calls(partial(HIERARCHY.save, path="copy.sna")))
    run_ignoring_exceptions(generate_invalid_calls(partial(sna.load, path="saved.sna")))


def generate_invalid_hierarchy_calls():
    fields = {field.name: getattr(HIERARCHY, field.name) for field in dataclasses.fields(HIERARCHY)}
    for description, constructor in generate_invalid_calls(partial(sna.Hierarchy, **fields)):
        hierarchy = constructor()
        yield description, partial(CALLS["correct"], result=hierarchy)
        yield from ((description, call) for call in make_method_calls(hierarchy, CLASSES).values())


def test_hierarchy_with_invalid_field_does_not_crash():
    # Methods allocate per region, so a count of 2**31 in `n_regions` would exhaust the memory.
    with limit_address_space(2**30):
        run_ignoring_exceptions(generate_invalid_hierarchy_calls())
