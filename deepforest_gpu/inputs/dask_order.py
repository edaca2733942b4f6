"""Makes the columns of a sorted, merged or grouped Dask DataFrame keep to one order of rows.

Dask plans X and y apart. The fewer columns it reads of Parquet files, the more files it joins into
a partition, and the order of rows after a shuffle depends on the partitions. Without a cluster, it
also depends on the timing of threads. The labels would then be those of other rows.
"""

from typing import Any

from .gpu import is_lazy


def is_lazy_table(data: Any) -> bool:
    """Whether it is a Dask DataFrame or Series."""
    return is_lazy(data) and hasattr(data, "dtypes")


def has_unsettled_order(table: Any) -> bool:
    """Whether its rows are shuffled so that another column, computed apart, may differ in order."""
    import dask

    def steps(plan: Any) -> str:
        return " ".join(type(step).__name__ for step in plan.walk())

    follows_timing = dask.utils.get_default_shuffle_method() == "disk"
    if not (follows_timing or "ReadParquet" in steps(table.expr)):
        return False
    return any(name in steps(table.optimize(fuse=False).expr) for name in ("Shuffle", "Join"))


def with_fixed_order(table: Any) -> Any:
    """Returns the DataFrame or Series, with its rows in the order that its table has as a whole."""
    import dask
    from dask.dataframe import from_graph
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr._expr import Blockwise

    plan, steps = table.expr, list(table.expr.walk())
    if all(isinstance(one, Blockwise) or not (one.ndim and one.dependencies()) for one in steps):
        return table  # each partition is made from one other, so no row moves
    for step in steps:
        if type(step).__name__.startswith("ReadParquet"):
            tasks, keys = step.__dask_graph__(), step.__dask_keys__()
            files = from_graph(tasks, step._meta, step.divisions, keys, "parquet-files")
            plan = plan.substitute(step, files.expr)
    follows_timing = dask.utils.get_default_shuffle_method() == "disk"
    with dask.config.set({"dataframe.shuffle.method": "tasks"} if follows_timing else {}):
        return new_collection(plan).optimize()
