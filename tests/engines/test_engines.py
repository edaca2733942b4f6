"""The CPU engine equals the brute-force grower, and the CUDA engine equals both."""

from dataclasses import replace
from functools import cache

import brute_force
import numpy as np
import pytest
from problems import SEED, all_sums, grow, make_problem, nested

from deepforest_gpu.core.data import View
from deepforest_gpu.core.trees import GrowRequest
from deepforest_gpu.core.trees.packing import pack_forest, unpack_forest
from deepforest_gpu.core.trees.spec import KINDS, SPLITS, ForestSpec
from deepforest_gpu.encoders.scan.geometry import Grain
from deepforest_gpu.engines.cpu import CpuEngine
from deepforest_gpu.engines.cpu.forests import CpuTrainer
from deepforest_gpu.engines.cuda.engine import CudaEngine
from deepforest_gpu.engines.cuda.startup import open_device
from deepforest_gpu.engines.cuda.workspace import Tuning


def on_cpu(n_threads, **sizes):
    engine = CpuEngine(n_threads)
    engine.trainer = CpuTrainer(engine, **sizes)
    return engine


CPU_METHODS = {
    "default": CpuEngine(2),
    "histograms_by_feature": on_cpu(1, direct_rows=0, cached_bytes=0),
    "direct_then_by_row": on_cpu(3, direct_rows=10**6, cached_bytes=500),
}
# Each of the first four gives its method nearly every node that it can take.
CUDA_METHODS = {
    "subtrees": Tuning(),
    "warps": Tuning(subtree_rows=1, resident_warps=0),
    "blocks": Tuning(subtree_rows=4, warp_rows=4),
    "chunks": Tuning(subtree_rows=8, warp_rows=8, block_rows=8, chunk_rows=64),
    "all_in_pieces": Tuning(8, 20, 50, 32, 1, 0, batch_rows=300, launch_walks=100),
}
TASKS = {  # classes, targets, entropy
    "gini": (6, 0, False),
    "entropy": (6, 0, True),
    "target": (0, 1, False),
    "targets": (0, 2, False),
    "joint": (6, 1, False),
}
PROBLEMS = {
    "binary": make_problem((150, 9), 2),
    "missing": make_problem((160, 13), 5, missing=0.15, n_folds=2),
    "300_classes": make_problem((330, 6), 300, missing=0.02),
    "images": make_problem(
        (14, 7, 6, 2), 3, 0.05, n_folds=2, grain=Grain((3, 2), (2, 1), (1, 2), (2, 3))
    ),
    "sequences": make_problem(
        (10, 1, 40, 1), 4, n_folds=2, grain=Grain((1, 7), (1, 2), (0, 0), (1, 4))
    ),
}
CASES = {
    f"{name}-{kind}-{split}": (
        name,
        ForestSpec(kind, 2, split, 1 if kind == "completely_random" else "sqrt"),
    )
    for name in PROBLEMS
    for kind in KINDS
    for split in SPLITS
    # So many classes are slow, and a split's shape never reads them. So each kind gets one shape.
    if name != "300_classes" or KINDS.index(kind) == SPLITS.index(split)
}
PROBLEMS |= {
    "wide": make_problem((70, 45), 3, missing=0.05),
    "past_2048_features": make_problem((40, 2100), 3),
    "one_feature": make_problem((90, 1), 4, missing=0.1),
    "one_class": make_problem((70, 3), 1),
    "one_target": make_problem((150, 6), 0, missing=0.05, n_folds=2, n_targets=1),
    "three_targets": make_problem((110, 5), 0, missing=0.05, n_targets=3),
    "joint": make_problem((120, 9), 6, missing=0.05, n_targets=2),
    "weighted": make_problem((80, 9), 3, n_folds=2, weighted=True),
    "weighted_windows": make_problem(
        (9, 6, 5, 1), 0, 0.05, 2, Grain((3, 2), (1, 1), (0, 0), (2, 2)), 2, weighted=True
    ),
}
PROBLEMS["wide_and_whole"] = make_problem((120, 45), 3, n_targets=1)
CASES["unscored"] = "wide_and_whole", ForestSpec("completely_random", 2, max_features=1)
for kind in ("random", "extra"):
    base = ForestSpec(kind, 2, "oblique", "sqrt")
    CASES |= {
        f"big_leaves-{kind}": ("missing", replace(base, min_rows_leaf=9)),
        f"late_splits-{kind}": ("missing", replace(base, min_rows_split=25)),
        f"shallow-{kind}": ("300_classes", replace(base, max_depth=2)),
        f"few_windows-{kind}": ("images", replace(base, max_rows=61)),
        f"every_feature-{kind}": ("wide", replace(base, max_features=None)),
        f"past_2048_features-{kind}": ("past_2048_features", replace(base, max_features=7)),
        f"one_feature-{kind}": ("one_feature", base),
        f"one_class-{kind}": ("one_class", base),
        f"entropy-{kind}": ("missing", replace(base, entropy=True)),
        f"entropy_300_classes-{kind}": ("300_classes", replace(base, entropy=True, max_depth=4)),
        f"one_target-{kind}": ("one_target", ForestSpec(kind, 2, max_features=None)),
        f"target_leaves-{kind}": ("one_target", replace(base, split="quadratic", min_rows_leaf=6)),
        f"target_stumps-{kind}": ("three_targets", replace(base, max_depth=1)),
        f"three_targets-{kind}": ("three_targets", replace(base, max_features=19)),
        f"joint-{kind}": ("joint", base),
        f"joint_entropy-{kind}": ("joint", replace(base, entropy=True, min_rows_leaf=4)),
        f"weighted-{kind}": ("weighted", base),
        f"weighted_windows-{kind}": ("weighted_windows", replace(base, min_rows_leaf=3)),
        f"other_bootstrap-{kind}": (
            "binary",
            replace(base, bootstrap=kind == "extra", row_fraction=0.6),
        ),
    }
    gain = replace(base, max_features=2, min_gain=0.002)
    CASES |= {
        f"gini_gain-{kind}": ("missing", gain),
        f"entropy_gain-{kind}": ("missing", replace(gain, entropy=True)),
        f"target_gain-{kind}": ("one_target", gain),
        f"joint_gain-{kind}": ("joint", gain),
    }


def copied_windows(problem):
    """(n_samples, down, across, n_features), by plain loops."""
    if problem.grain is None:
        return problem.codes[:, None, None]
    (height, width), (down, across) = problem.grain.window, problem.grain.stride
    sides = [(total // 2, total - total // 2) for total in problem.grain.padding]
    padded = np.pad(problem.codes, [(0, 0), *sides, (0, 0)], constant_values=9)
    return np.array(
        [
            [
                [
                    image[top : top + height, left : left + width].transpose(2, 0, 1).ravel()
                    for left in range(0, image.shape[1] - width + 1, across)
                ]
                for top in range(0, image.shape[0] - height + 1, down)
            ]
            for image in padded
        ]
    )


@cache
def expected(case):
    problem, spec = PROBLEMS[CASES[case][0]], CASES[case][1]
    windows = copied_windows(problem)
    n_samples, down, across, n_features = windows.shape
    answers, host = problem.targets, CpuEngine(1)
    request = GrowRequest(*problem.on(host), spec, SEED)
    min_gain = request.spec_record(host.upload)["min_gain"][0]
    samples = np.arange(n_samples).repeat(down * across)
    rows, strata = windows.reshape(-1, n_features), answers.strata[samples]
    weights = None if answers.weights is None else answers.fixed_weights[samples]
    targets = answers.fixed_values if answers.n_targets else np.empty((n_samples, 0))
    labels = strata if answers.n_classes else None
    root = brute_force.Node(
        labels, targets[samples].astype(int), spec.entropy, request.meta.target_weight
    )
    pool = problem.grain.pool if problem.grain else (1, 1)
    width = answers.n_classes + 4 * answers.n_targets
    shape = n_samples, -(-down // pool[0]), -(-across // pool[1]), width
    trees, sums, held_out = [], np.zeros(shape, np.uint64), np.zeros(shape, np.uint64)
    for fold, (key, _, n_rows) in enumerate(request.jobs.tolist()):  # one tree a fold
        unseen = np.zeros(n_samples, bool) if problem.folds is None else problem.folds == fold
        eligible = np.flatnonzero(~unseen[samples])
        drawn = brute_force.draw_rows(key, strata, weights, eligible, n_rows, spec.uses_bootstrap)
        trees.append(brute_force.grow(rows[drawn], root[drawn], key, spec, min_gain))
        added = brute_force.sums_of(trees[-1], rows, answers.n_classes)
        for (sample, top, left), own in zip(
            np.ndindex(n_samples, down, across), added, strict=True
        ):
            cell = sample, top // pool[0], left // pool[1]
            sums[cell] += own
            if unseen[sample] or problem.folds is None:
                held_out[cell] += own
    assert any(tree[0] != "leaf" for tree in trees) or answers.n_classes == 1
    return trees, *(part.reshape(n_samples, -1, width) for part in (sums, held_out))


def assert_same(actual, wanted):
    assert actual[0] == wanted[0]
    np.testing.assert_array_equal(actual[1], wanted[1])
    np.testing.assert_array_equal(actual[2], wanted[2])


def solve(case, engine):
    return PROBLEMS[CASES[case][0]].solve(engine, CASES[case][1])


@pytest.mark.parametrize("method", CPU_METHODS)
@pytest.mark.parametrize("case", CASES)
def test_cpu_equals_brute_force(case, method):
    assert_same(solve(case, CPU_METHODS[method]), expected(case))


@pytest.mark.parametrize("method", CUDA_METHODS)
@pytest.mark.parametrize("case", CASES)
def test_cuda_equals_brute_force(case, method, cupy):
    engine = CudaEngine(open_device(0), 1, CUDA_METHODS[method])
    assert_same(solve(case, engine), expected(case))


@pytest.mark.parametrize("n_rows", [1, 2, 32, 33, 255, 256, 257, 513])
@pytest.mark.parametrize("kind", ["random", "extra"])
@pytest.mark.parametrize("task", TASKS)
def test_cuda_equals_cpu_where_methods_meet(task, kind, n_rows, cupy):
    n_classes, n_targets, entropy = TASKS[task]
    problem = make_problem((n_rows, 20), n_classes, missing=0.03, n_targets=n_targets)
    spec = ForestSpec(kind, 2, "oblique", "sqrt", entropy=entropy)
    on_cuda = problem.solve(CudaEngine(open_device(0), 1), spec)
    assert_same(on_cuda, problem.solve(CpuEngine(2), spec))


def test_small_leaves_share_their_lists_and_keep_their_shares(cupy):
    problem, spec = make_problem((20_000, 12), 4), ForestSpec("extra", 1, min_rows_leaf=4)
    engines = CpuEngine(1), CudaEngine(open_device(0), 1)
    assert_same(*(problem.solve(engine, spec) for engine in engines))
    trees = grow(engines[0], *problem.on(engines[0]), spec)
    links = trees.arrays.nodes[:, 0]
    assert len(trees.arrays.entries) < 0.7 * (links[links >> 30 == 3] % 2**16).sum()
    np.testing.assert_equal(unpack_forest(pack_forest(trees), *trees.meta[:3]).arrays, trees.arrays)


@pytest.mark.parametrize("n_rows", [32767, 32768, 70000])
@pytest.mark.parametrize("kind", ["random", "extra"])
@pytest.mark.parametrize("task", ["gini", "entropy", "targets"])
def test_cuda_equals_cpu_where_tallies_outgrow_32_bits(task, kind, n_rows, cupy):
    n_classes, n_targets, entropy = TASKS[task]
    problem = make_problem((n_rows, 5), n_classes, missing=0.03, n_targets=n_targets)
    problem.targets.strata[100:] = 0  # the largest squares
    if n_targets:
        problem.targets.values[100:, 0] = 300  # and the largest sums
    spec = ForestSpec(kind, 1, max_features=2, max_depth=3, entropy=entropy)
    on_cuda = problem.solve(CudaEngine(open_device(0), 1, Tuning(block_rows=32767)), spec)
    assert_same(on_cuda, problem.solve(CpuEngine(2), spec))


@pytest.mark.parametrize(
    ("method", "kernel"),
    [
        ("subtrees", "finish_subtrees"),
        ("warps", "split_in_warps"),
        ("blocks", "split_in_blocks"),
        ("chunks", "count_chunks"),
    ],
)
def test_each_tuning_reaches_its_method(method, kernel, meter):
    solve("binary-random-axis", CudaEngine(open_device(0), 1, CUDA_METHODS[method]))
    assert meter.launch_counts()[kernel] >= (1 if method == "subtrees" else 4)


def test_offsets_pass_32_bits(cupy):
    problem, spec = make_problem((5, 8), 3), ForestSpec("extra", 3)
    for engine in (CpuEngine(1), CudaEngine(open_device(0), 1)):
        view, training = problem.on(engine)
        # Only the pages that are touched exist.
        memory = engine.arrays.empty((5, 2**30 + 64), np.uint8)
        memory[:, :8] = view.windows[:, 0, 0]
        far = View.of_table(memory[:, :8], engine.upload)
        with engine.active():
            trees = grow(engine, far, training, spec)
        actual = nested(trees), *[all_sums(engine, trees, far)] * 2
        assert_same(actual, problem.solve(CpuEngine(1), spec))
    del memory, far
    cupy.get_default_memory_pool().free_all_blocks()


def test_feature_orders_are_uniform_permutations():
    keys, n_features = SEED.keys(6000).tolist(), 11
    orders = np.array([brute_force.feature_order(key, n_features) for key in keys])
    assert (np.sort(orders) == np.arange(n_features)).all()
    pairs = np.bincount(orders[:, 0] * n_features + orders[:, 1], minlength=n_features**2)
    pairs = pairs.reshape(n_features, -1)[~np.eye(n_features, dtype=bool)]
    assert pairs.std() < 1.3 * np.sqrt(pairs.mean())
