"""How our loops are compiled, and the notice that a first run gives."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic
from numpy.typing import NDArray

_Function = TypeVar("_Function", bound=Callable[..., Any])
_log = logging.getLogger("cdva")


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep the machine code on disk.

    Nothing that a decoder must reproduce is compiled, so fast math is safe here.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous view that cannot be written, as a mapped file is, so that one compiled kernel serves both."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


popcount: Callable[[Any], Any] = intrinsic(_popcount)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Numba raises this event only when its cache has no answer."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("cdva."):
            self.given = True
            _log.warning("Compiling what this job needs for this machine. It is kept, so later runs start at once.")

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
