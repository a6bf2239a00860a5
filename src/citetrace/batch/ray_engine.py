"""Check batches on Ray Data: one loaded model for each worker, and the results back in order."""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

from pydantic import TypeAdapter

from citetrace.batch.jobs import Batch, Outcome, local_engine
from citetrace.check.detector import load_detector
from citetrace.errors import CitetraceError, require

# Batches that are in memory at once. Workers load their model anew for each such window.
_WINDOW = 4000
_CORES_PER_WORKER = 2
_TRIES = 6
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Ray on loopback on any system
}

_BATCH = TypeAdapter(Batch)
_OUTCOMES: TypeAdapter[list[Outcome]] = TypeAdapter(list[Outcome])


@contextmanager
def private_ray() -> Iterator[Any]:
    """Import Ray, set so that an instance started inside listens on loopback alone and reports to nobody.

    Even with the dashboard and usage reporting off, Ray starts a dashboard process that asks cloud metadata
    addresses where it runs. There is no switch for that, so the process is not started.
    """
    with mock.patch.dict(os.environ, _PRIVATE):
        ray = require("ray", "--engine ray", extra="ray")
        with (
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            mock.patch("ray._private.node.Node.start_api_server"),
        ):
            yield ray


class RayEngine:
    """Runs a `Checker` with these arguments on each worker of a Ray cluster."""

    def __init__(self, arguments: dict[str, Any], address: str | None, workers: int | None) -> None:
        self._arguments, self._address, self._workers = arguments, address, workers
        detector = load_detector(arguments["detector"], arguments["model"])
        detector.thresholds(arguments["max_false_alarms"])  # refused here, not on a worker
        # Shipped detectors are on every worker already.
        self._files = {} if detector.is_shipped else {"detector.json": Path(arguments["detector"]).read_bytes()}
        if self._files and detector.verifier:
            self._files[Path(detector.verifier.probes.name).name] = detector.read_probes() or b""

    def run(self, work: Iterable[Batch]) -> Iterator[Outcome]:
        """Check batches on the cluster, and yield their outcomes in order."""
        work = iter(work)
        with self._connected() as ray:
            while window := [{"batch": _BATCH.dump_json(batch, fallback=repr)} for batch in islice(work, _WINDOW)]:
                try:
                    for row in self._checked(ray, window).iter_rows():
                        if row["error"]:
                            raise CitetraceError(f"on a Ray worker: {row['error']}")
                        yield from _OUTCOMES.validate_json(row["outcomes"])
                except ray.exceptions.RayError as error:
                    raise CitetraceError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error

    def _checked(self, ray: Any, window: list[dict[str, bytes]]) -> Any:
        data = require("ray.data", "--engine ray", extra="ray")
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        resources = ray.cluster_resources()
        gpus = 0 if self._arguments["device"] == "cpu" else int(resources.get("GPU", 0))
        cores = int(resources.get("CPU", 0))
        workers = self._workers or gpus or max(1, cores // _CORES_PER_WORKER)
        if workers > cores:
            raise CitetraceError(f"the Ray cluster has {cores} cores, too few for {workers} workers")
        largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        share = int(min(cores // workers, _CORES_PER_WORKER, largest))
        tally = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Tally).remote()
        return data.from_items(window, override_num_blocks=len(window)).map(
            _RayWorker,
            fn_constructor_args=(self._arguments, self._files, share, lambda first: ray.get(tally.add.remote(first))),
            compute=data.ActorPoolStrategy(size=min(workers, len(window))),
            num_cpus=share,
            num_gpus=1 / -(-workers // gpus) if gpus else 0,
        )

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        with ExitStack() as stack:
            ray = stack.enter_context(private_ray()) if self._address is None else require("ray", "Ray", extra="ray")
            quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
            try:
                ray.init(address=self._address or "local", include_dashboard=False, **quiet)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise CitetraceError(f"cannot reach Ray at {self._address or 'this machine'}: {error}") from None
            stack.callback(ray.shutdown)
            yield ray


class _Tally:
    """Counts how often each batch was begun. Ray Data would retry one that kills its worker for ever."""

    def __init__(self) -> None:
        self._begun: Counter[int] = Counter()

    def add(self, first: int) -> int:
        self._begun[first] += 1
        return self._begun[first]


class _RayWorker:
    def __init__(
        self, arguments: dict[str, Any], files: dict[str, bytes], cores: int, begin: Callable[[int], int]
    ) -> None:
        import torch

        torch.set_num_threads(cores)
        if files:  # they are on the driver's machine
            self._folder = tempfile.TemporaryDirectory()
            arguments = arguments | {"detector": Path(self._folder.name, "detector.json")}
            for name, content in files.items():
                Path(self._folder.name, name).write_bytes(content)
        self._begin = begin
        self._engine = cache(lambda: local_engine(arguments))  # later, so that a refusal can be passed on

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        batch = _BATCH.validate_json(row["batch"])
        try:
            if self._begin(batch.first) > _TRIES:
                raise CitetraceError(
                    f"it died {_TRIES} times on the batch from record {batch.first}; it may lack memory"
                )
            outcomes = list(self._engine()([batch]))
            return {"outcomes": _OUTCOMES.dump_json(outcomes), "error": ""}
        except CitetraceError as error:
            return {"outcomes": b"", "error": str(error)}
