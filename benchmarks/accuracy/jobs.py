"""One learner on one log; and many of those, on every core and through the cache."""

from multiprocessing import get_context
from typing import NamedTuple

from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

import oeelm.learners
import oeelm.model
import oeelm_client
from benchmarks import peers
from benchmarks.accuracy import cache, product, scoring
from benchmarks.accuracy.logs import Transitions

OEELM, DIAGNOSIS = "oeelm", "diagnosis"


class Job(NamedTuple):
    log: Transitions
    history: int | str
    learner: str  # a peer's name, OEELM, or DIAGNOSIS for oeelm's `std` and events
    settings: dict

    def run(self):
        log, history, learner, settings = self
        if learner == DIAGNOSIS:
            return product.diagnose(log, history, **settings)
        if learner == OEELM:
            return scoring.score(product.Product(log, history, **settings), log)
        return scoring.score(peers.new_peer(learner, log, history, **settings), log)

    def path(self, folder):
        code = (peers,)
        if self.learner not in peers.GRIDS:
            code = product, oeelm.learners, oeelm.model, oeelm_client
        source = cache.source_digest(scoring, *code)
        return cache.result_path(folder, self.log.digest(), *self[1:], source)


def run_all(groups, folder, redo=False):
    """Key -> jobs becomes key -> results. With `redo`, only the peers' come from the cache."""
    paths = {key: [job.path(folder) for job in jobs] for key, jobs in groups.items()}
    missing = {
        path: job
        for key, jobs in groups.items()
        for job, path in zip(jobs, paths[key], strict=True)
        if not path.exists() or (redo and job.learner not in peers.GRIDS)
    }
    if missing:
        with get_context("spawn").Pool() as pool:
            done = pool.imap_unordered(_run_and_store, missing.items())
            for _ in track(
                done, f"{len(missing)} runs", len(missing), console=Console(stderr=True)
            ):
                pass
    return {key: [cache.load(path) for path in paths[key]] for key in groups}


def _run_and_store(item):
    path, job = item
    with threadpool_limits(1):
        cache.store(path, job.run())
