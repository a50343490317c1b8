"""The program of the worker process: embeds R, and answers pickled requests until its input closes.

It is run as a script and never imported, so that only the worker loads rpy2.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from rpy2 import rinterface as ri
from threadpoolctl import threadpool_limits


def to_r(value: Any) -> Any:
    """None, a dict, a list, or an array of numbers, booleans or text, as an R object."""
    if value is None:
        return ri.NULL
    if isinstance(value, dict):
        return _with(to_r(list(value.values())), "names", ri.StrSexpVector(list(value)))
    if isinstance(value, list):
        return ri.ListSexpVector([to_r(each) for each in value])
    flat = value.ravel(order="F")
    if value.dtype.kind in "bU":
        vector = (ri.BoolSexpVector if value.dtype.kind == "b" else ri.StrSexpVector)(flat.tolist())
    else:
        vector = ri.FloatSexpVector.from_memoryview(flat.astype(float).data)
    return _with(vector, "dim", ri.IntSexpVector(value.shape)) if value.ndim > 1 else vector


def _with(vector: Any, attribute: str, value: Any) -> Any:
    vector.do_slot_assign(attribute, value)
    return vector


def from_r(value: Any) -> Any:
    """An R list as a dict or a list, NULL as None, and a vector or matrix as an array."""
    if value is ri.NULL:
        return None
    attributes = list(value.list_attrs())
    if isinstance(value, ri.ListSexpVector):
        items = [from_r(each) for each in value]
        return _named(items, value.do_slot("names")) if "names" in attributes else items
    if isinstance(value, ri.FloatSexpVector):
        flat = np.array(value.memoryview()).ravel(order="F") if len(value) else np.empty(0)
    elif isinstance(value, ri.StrSexpVector):
        flat = np.array([None if each is ri.NA_Character else each for each in value])
    else:
        flat = np.array(
            [np.nan if each is ri.NA_Integer or each is ri.NA_Logical else each for each in value]
        )
    return flat.reshape(tuple(value.do_slot("dim")), order="F") if "dim" in attributes else flat


def _named(items: list[Any], names: Any) -> dict[str | int, Any]:
    """An item whose name is empty, missing or taken goes under its position."""
    named: dict[str | int, Any] = {}
    for position, (name, item) in enumerate(zip(names, items, strict=True)):
        named[position if name is ri.NA_Character or not name or name in named else name] = item
    return named


def end_with(caller: int) -> None:
    """Stop computing if the caller is killed. On Windows it need not be this process's parent."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


def serve() -> None:
    """Answer requests. R gets other standard streams, so that it cannot read or garble ours."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=end_with, args=[int(sys.argv[1])], daemon=True).start()
    ri.initr(interactive=False, _want_setcallbacks=False)
    ri.baseenv["source"](str(Path(__file__).with_name("bridge.R")))
    while requests.peek(1):
        request = pickle.load(requests)
        with threadpool_limits(int(request["threads"])):
            answer = ri.globalenv["bridge"]["answer"](to_r(request))
        pickle.dump(from_r(answer), answers, protocol=pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve()
