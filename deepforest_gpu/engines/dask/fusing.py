"""Makes one task of reading a partition and working on it.

As separate tasks, a worker reads further partitions before it has finished with the first, and
whole partitions are sent to other workers. Dask's own fusion stops at a task with two inputs.
"""

from typing import Any


def fused(calls: list[Any]) -> list[Any]:
    """Returns the same Delayed calls, each joined with the chain of tasks that only it needs."""
    import dask
    from dask.core import get_deps
    from dask.delayed import Delayed
    from dask.task_spec import Alias, Task

    # Dask asks those who annotate their tasks, as with resources, to turn this setting off.
    if not calls or dask.config.get("optimization.fuse.active", None) is False:
        return calls
    graph, keys = dict(dask.optimize(*calls)[0].dask), [call.key for call in calls]
    (dependencies, dependents), wanted = get_deps(graph), set(keys)

    # A task that waits for a shuffle's barrier must run on the worker that holds its rows.
    barriers = {key for key, task in graph.items() if getattr(task, "block_fusion", False)}
    pinned = barriers.union(*(dependents[key] for key in barriers))
    movable = {key for key, task in graph.items() if isinstance(task, Task | Alias)} - pinned
    for key in wanted & movable:
        chain = [key]
        for link in chain:  # which grows meanwhile
            inputs = (dependencies[link] & movable) - wanted
            own = [one for one in inputs if len(dependents[one]) == 1]
            chain += own if len(own) == 1 else []  # several are better made in parallel
        graph[key] = Task.fuse(*map(graph.pop, chain), key=key)
    return [Delayed(key, graph) for key in keys]
