"""Makes one task of reading a partition and working on it.

As separate tasks, a worker reads further partitions before it has finished with the first, and
whole partitions are sent to other workers. Dask's own fusion stops at a task with two inputs.
"""

from typing import Any

MAX_FUSED_TASKS = 64  # a partition that is made by more is worth computing in parallel


def fused(calls: list[Any]) -> list[Any]:
    """Returns the same Delayed calls, each joined with the tasks that nothing else needs."""
    import dask
    from dask.core import get_deps
    from dask.delayed import Delayed
    from dask.task_spec import Alias, Task

    # Dask asks those who annotate their tasks, as with resources, to turn this setting off.
    if not calls or dask.config.get("optimization.fuse.active", None) is False:
        return calls
    graph, keys = dict(dask.optimize(*calls)[0].dask), [call.key for call in calls]
    (dependencies, dependents), wanted = get_deps(graph), set(keys)

    def can_fuse(key: Any) -> bool:
        return isinstance(graph.get(key), Task | Alias) and not graph[key].block_fusion

    for key in filter(can_fuse, wanted):
        group = [key]
        for member in group:  # which grows meanwhile
            own = [one for one in dependencies[member] - wanted if len(dependents[one]) == 1]
            if len(group) + len(own) <= MAX_FUSED_TASKS:
                group += filter(can_fuse, own)
        graph[key] = Task.fuse(*map(graph.pop, group), key=key)
    return [Delayed(key, graph) for key in keys]
