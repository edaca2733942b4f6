// The start and the end of a batch of trees. In both kernels blockIdx.y is the tree.
#include "growth.cuh"

// A thread draws one row. The first also queues the root.
extern "C" __global__ void draw_rows(const Growth growth, const TrainingSet training,
                                     const Job* jobs) {
  const uint32 tree = blockIdx.y, row = blockIdx.x * blockDim.x + threadIdx.x;
  const Job job = jobs[tree];
  if (row >= job.n_rows) return;
  const RowSampler sampler(training, growth.spec.n_classes, growth.view, job);
  const auto place = sampler.locate(sampler.slot(row, growth.spec.bootstrap), growth.view);
  const uint32 begin = tree * growth.rows_per_tree;
  Row drawn;
  drawn.place =
      uint64(place.sample * growth.view.sample_stride + place.window_offset) << 16 | place.label;
  drawn.take_targets(growth.spec, place.sample);
  growth.rows[begin + row] = drawn;
  if (row == 0) {
    growth.tree_sizes[tree] = 1;
    enqueue(growth, {job.key, begin, job.n_rows, tree, 0, 0, 0});
  }
}

// Where one tree goes, in the arrays of its forest.
struct Destination {
  Node* nodes;
  uint32* entries;
};

// Copies the trees from their worst-case spaces to arrays that just fit them.
extern "C" __global__ void pack_trees(const Growth growth, const Destination* destinations) {
  const uint32 tree = blockIdx.y;
  const uint64 sizes = growth.tree_sizes[tree];
  const Destination destination = destinations[tree];
  const uint32 first = blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
  for (uint32 index = first; index < uint32(sizes); index += step) {
    destination.nodes[index] = growth.tree_nodes(tree)[index];
  }
  for (uint32 index = first; index < sizes >> 32; index += step) {
    destination.entries[index] = growth.tree_entries(tree)[index];
  }
}
