// Credits a table's features with what trees predict for its rows.
// Owns:   a thread owns one row, and a stretch of the trees, rounds or paths. Neighbouring threads
//         have neighbouring rows, so they read the same nodes, and their sums lie side by side.
// Writes: adds to the job's credits. Integer sums ignore the order of the atomics.
#include "../common/shapley.h"

constexpr uint32 CREDITING_THREADS = 128;

// The items of one launch, and how many of them a thread takes.
struct Stretches {
  uint32 first, end, length;
};

class RowStretch {
 public:
  PORTABLE RowStretch(const View& view, const Credits& credits, Stretches stretches)
      : view_(view), credits_(credits) {
    const uint32 index = blockIdx.x * CREDITING_THREADS + threadIdx.x;
    row_ = index % view.n_samples;
    first = stretches.first + index / view.n_samples * stretches.length;
    end = smaller(first + stretches.length, stretches.end);
  }

  PORTABLE const uint8* code(uint32 feature) const {
    return view_.codes + row_ * view_.sample_stride + __ldg(view_.feature_offsets + feature);
  }
  PORTABLE void add(uint32 feature, uint32 output, int64 amount) const {
    if (!amount) return;
    atomicAdd(reinterpret_cast<uint64*>(credits_.at(row_, feature, output)), uint64(amount));
  }

  uint32 first, end;

 private:
  const View& view_;
  const Credits& credits_;
  uint32 row_;
};

template <Shape shape>
PORTABLE void credit_trees(const ForestCrediting& job, const RowStretch& own) {
  auto code = [&](uint32 feature) { return __ldg(own.code(feature)); };
  auto add = [&](uint32 feature, uint64 output, int64 amount) {
    own.add(feature, uint32(output), amount);
  };
  for (uint32 tree = own.first; tree < own.end; ++tree) {
    const int64 start = job.forest.node_starts[tree];
    const Node* root = job.forest.nodes + start;
    const int32* deltas = job.deltas + job.delta_starts[tree];
    for (uint32 index = 0; !root[index].is_leaf();) {
      const Node split = root[index];
      const DeltaRun run = job.runs[start + index];
      index = next_node<shape>(root, split, job.forest.feature_bits, code);
      job.credit_step<shape, int64>(split, run, deltas, index, add);
    }
  }
}

extern "C" __global__ void __launch_bounds__(CREDITING_THREADS, 2)
    credit_forest(const ForestCrediting job, const Stretches trees) {
  const RowStretch own(job.view, job.credits, trees);
  if (job.forest.shape == AXIS) return credit_trees<AXIS>(job, own);
  if (job.forest.shape == OBLIQUE) return credit_trees<OBLIQUE>(job, own);
  credit_trees<QUADRATIC>(job, own);
}

extern "C" __global__ void __launch_bounds__(CREDITING_THREADS, 2)
    credit_boosted(const BoostedCrediting job, const Stretches trees) {
  const RowStretch own(job.view, job.credits, trees);
  auto code = [&](uint32 feature) { return __ldg(own.code(feature)); };
  for (uint32 tree = own.first; tree < own.end; ++tree) {
    const uint32 output = tree % job.trees.n_outputs;
    job.credit_row(int64(tree) << job.trees.depth, code,
                   [&](uint32 feature, int64 amount) { own.add(feature, output, amount); });
  }
}

extern "C" __global__ void __launch_bounds__(CREDITING_THREADS, 2)
    credit_paths(const PathCrediting job, const Stretches paths) {
  const RowStretch own(job.view, job.credits, paths);
  for (uint32 path = own.first; path < own.end; ++path) {
    job.credit_path<1>(
        job.paths[path], [&](uint32 feature) { return own.code(feature); },
        [&](uint32 feature, uint32 output, const int32* amounts) {
          own.add(feature, output, amounts[0]);
        });
  }
}
