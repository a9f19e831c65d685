"""Local worker processes.

The standard pools lose every job in flight when one worker dies. Here each worker has its own pipe and one job, so a
crash is pinned on the file that caused it.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from cdva.errors import CdvaError
from cdva.jobs.runner import CRASHED, PATIENCE, Item, Outcome, Runner, Value, attempt_in_worker, limit_threads

GRACE = 0.8  # seconds that a worker has to tidy up when its job is called off


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker started in this block ignores Ctrl-C from its first instruction on: the parent decides."""
    with ExitStack() as restore:
        with suppress(ValueError):  # only the main thread may set handlers
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _serve(pipe: Connection, patience: float, speaks: bool) -> None:
    limit_threads()
    logging.getLogger("cdva").disabled = not speaks
    from bitstream.files import discard_unfinished  # brings NumPy, which must find its threads limited

    def give_up(_signal: int, _frame: object) -> None:
        discard_unfinished()
        os._exit(1)

    signal.signal(signal.SIGTERM, give_up)
    with suppress(EOFError, OSError):
        function: Any = None
        while True:
            new, item = pipe.recv()
            function = new or function
            pipe.send(attempt_in_worker(function, item, patience))


class LocalRunner(Runner):
    """Starts workers as they are needed, and keeps them from one batch to the next."""

    def __init__(self, jobs: int, patience: float = PATIENCE) -> None:
        self._jobs, self._patience = jobs, patience
        self._workers: dict[Any, Any] = {}  # by our end of the pipe
        self._idle: list[Any] = []

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")  # forking is unsafe once libraries have started threads
        ours, theirs = context.Pipe()
        worker = context.Process(target=_serve, args=(theirs, self._patience, not self._workers), daemon=True)
        with _deaf_to_ctrl_c():
            worker.start()
        theirs.close()
        self._workers[ours] = worker
        return ours

    def _stop(self, pipes: Iterable[Any]) -> None:
        workers, deadline = {pipe: self._workers.pop(pipe) for pipe in list(pipes)}, time.monotonic() + GRACE
        at_work = [worker for pipe, worker in workers.items() if pipe not in self._idle]
        for worker in at_work:
            worker.terminate()
        for worker in at_work:
            worker.join(max(0, deadline - time.monotonic()))
        for pipe, worker in workers.items():
            worker.kill()
            worker.join()
            pipe.close()

    def run(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Outcome[Item, Value]]:
        queue, busy = enumerate(items), dict[Any, tuple[int, Item]]()
        told = set()  # the workers that have the function, which may carry a whole model

        def hand_out() -> None:
            while len(busy) < self._jobs and (job := next(queue, None)):
                pipe = self._idle.pop() if self._idle else self._start()
                busy[pipe] = job
                with suppress(OSError):  # a dead worker shows when it is read from
                    pipe.send((None if pipe in told else function, job[1]))
                told.add(pipe)

        try:
            hand_out()
            while busy:
                pipe: Any = wait(list(busy))[0]
                try:
                    value, error = pipe.recv()
                    self._idle.append(pipe)
                except (EOFError, OSError):
                    value, error = None, CdvaError(f"{busy[pipe][1]}: {CRASHED}")
                    self._stop([pipe])
                position, item = busy.pop(pipe)
                hand_out()
                yield Outcome(position, item, value, error)
        finally:
            self._stop(busy.keys() & self._workers.keys())

    def close(self) -> None:
        self._stop(self._workers)
        self._idle.clear()
