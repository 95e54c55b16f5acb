"""Running many tasks over the same data: in this process, in local ones, or on a Dask cluster."""

from nncli.executors.base import Executor, InProcess

__all__ = ["Executor", "open_executor"]


def open_executor(
    jobs: int | None, scheduler: str | None = None, preload: object = None
) -> Executor:
    """Use it in a `with`. Open it before reading the data, so that the workers start meanwhile.

    `jobs` is the most tasks to run at once. On a cluster, None means as many as it has room for.
    `preload` is a function or class that the tasks need: local workers import it as they start.
    """
    if scheduler is not None:
        from nncli.executors.cluster import Cluster

        return Cluster(scheduler, jobs)
    if jobs is None or jobs == 1:
        return InProcess()
    from nncli.executors.processes import Processes

    return Processes(jobs, preload)
