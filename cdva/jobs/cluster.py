"""Jobs on a Dask cluster, whose workers must have cdva installed and see the same paths."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from cdva.errors import CdvaError, SettingsError
from cdva.jobs.runner import CRASHED, Item, Outcome, Runner, Value, attempt_in_worker

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
QUEUED_PER_THREAD = 3


class ClusterRunner(Runner):
    """Dask gives a lost worker's jobs to the others, and gives up on one that keeps killing them."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise SettingsError("--scheduler needs Dask: install cdva with the extra [cluster]") from None
        self._dask: Any = distributed
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingsError(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            self.close()
            raise SettingsError(f"the Dask scheduler at {address} has no workers") from None

    def run(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Outcome[Item, Value]]:
        queue, running, finished = (
            enumerate(items),
            dict[Any, tuple[int, Item]](),
            self._dask.as_completed(loop=self._client.loop),
        )

        def hand_out(count: int) -> None:
            for job in islice(queue, count):
                future = self._client.submit(attempt_in_worker, function, job[1], pure=False)
                running[future] = job
                finished.add(future)

        hand_out(QUEUED_PER_THREAD * max(1, sum(self._client.nthreads().values())))
        for future in finished:
            position, item = running.pop(future)
            try:
                value, error = future.result()
            except self._dask.KilledWorker:
                value, error = None, CdvaError(f"{item}: {CRASHED}")
            except Exception as lost:  # cancellation, or whatever the connection raised
                raise CdvaError(f"the cluster failed: {lost!r}") from None
            hand_out(1)
            yield Outcome(position, item, value, error)

    def close(self) -> None:
        self._client.close()
