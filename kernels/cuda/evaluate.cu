// evaluate: sends windows down trees, and pools their leaves into class vectors.
// Owns:   a thread owns one window and a few trees. Blocks start in order of x, so all of them are
//         on the same few trees, which stay in cache.
// Writes: adds to sums, uint64 (n_samples, n_cells, n_classes).
// Why:    a block's windows are neighbours and fall in few cells, so it adds them up in shared
//         memory first, if those cells fit. Integer sums ignore the order of the atomics.
#include "../common/node.h"
#include "../common/view.h"

constexpr uint32 EVALUATE_THREADS = 256, SHARED_SUMS = 2816;

template <bool oblique>
PORTABLE Node find_leaf(const Node* root, const uint8* row, const int32* offsets,
                        uint32 feature_bits) {
  auto code = [&](uint32 feature) { return __ldg(row + __ldg(offsets + feature)); };
  for (uint32 index = 0;;) {
    const uint2 words = __ldg(reinterpret_cast<const uint2*>(root + index));
    const Node node = {words.x, words.y};
    if (node.is_leaf()) return node;
    const Test test = {node.payload};
    const Projection pair = test.projection(feature_bits);
    index = node.link +
            test.sends_right(oblique ? project(code(pair.first), code(pair.second), pair.subtract)
                                     : code(test.axis_feature()));
  }
}

struct Window {
  uint32 sample, down, across;

  PORTABLE Window(const View& view, uint32 index) : sample(index / view.n_windows()) {
    const uint32 within = index - sample * view.n_windows();
    down = within / view.windows_across;
    across = within - down * view.windows_across;
  }

  PORTABLE uint64 cell(Pooling pooling, uint32 at_across) const {
    return uint64(sample) * pooling.n_cells + pooling.cell(down, at_across);
  }
};

// Takes trees first_tree + blockIdx.y * n_trees onwards, counted within each sample's fold if
// there are folds. Shared sums hold 32 bits, so n_trees is below 512.
extern "C" __global__ void __launch_bounds__(EVALUATE_THREADS)
    evaluate(const Forest forest, const View view, const Pooling pooling, const uint32* folds,
             uint64* sums, uint32 first_tree, uint32 n_trees) {
  __shared__ uint32 shared_sums[SHARED_SUMS];
  const uint32 first_index = blockIdx.x * EVALUATE_THREADS, index = first_index + threadIdx.x;
  const uint32 n_windows = view.n_samples * view.n_windows(), n_classes = forest.n_classes;
  const Window first(view, first_index);
  const Window last(view, smaller(first_index + EVALUATE_THREADS, n_windows) - 1);
  // An image's rows of windows come back to the same cells, so whole rows of cells are taken.
  const bool rows = view.windows_down > 1;
  const uint64 first_cell = first.cell(pooling, rows ? 0 : first.across);
  const uint64 n_sums =
      (last.cell(pooling, rows ? view.windows_across - 1 : last.across) + 1 - first_cell) *
      n_classes;
  const bool use_shared = n_sums <= SHARED_SUMS;
  if (use_shared) {
    for (uint32 sum = threadIdx.x; sum < n_sums; sum += EVALUATE_THREADS) shared_sums[sum] = 0;
    __syncthreads();
  }

  if (index < n_windows) {
    const Window window(view, index);
    const uint8* row = view.codes + window.sample * view.sample_stride +
                       view.window_offset(window.down, window.across);
    const uint64 cell = window.cell(pooling, window.across);
    const uint32 shared_start = uint32(cell - first_cell) * n_classes;
    const uint32* fold = folds ? forest.fold_starts + folds[window.sample] : nullptr;
    const uint32 begin = (folds ? fold[0] : 0) + first_tree + blockIdx.y * n_trees;
    const uint32 end = smaller(begin + n_trees, folds ? fold[1] : forest.n_trees);
    for (uint32 tree = begin; tree < end; ++tree) {
      const Node* root = forest.nodes + forest.node_starts[tree];
      const Node leaf =
          forest.oblique ? find_leaf<true>(root, row, view.feature_offsets, forest.feature_bits)
                         : find_leaf<false>(root, row, view.feature_offsets, forest.feature_bits);
      leaf.for_each_share(forest.entries + forest.entry_starts[tree],
                          [&](uint32 label, uint32 share) {
                            if (!share) return;
                            if (use_shared) {
                              atomicAdd(&shared_sums[shared_start + label], share);
                            } else {
                              atomicAdd(&sums[cell * n_classes + label], uint64(share));
                            }
                          });
    }
  }

  if (use_shared) {
    __syncthreads();
    for (uint32 sum = threadIdx.x; sum < n_sums; sum += EVALUATE_THREADS) {
      if (shared_sums[sum])
        atomicAdd(&sums[first_cell * n_classes + sum], uint64(shared_sums[sum]));
    }
  }
}
