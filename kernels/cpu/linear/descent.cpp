// Dual coordinate descent (Hsieh and others, 2008), on a block's kernel matrix.
#include "linear.h"

void descend(const DualBlock& block, int n_sweeps, Workers& workers) {
  constexpr int64 GROUP = 4;  // outputs that share each row of the kernel while it is in the cache
  const int64 n_samples = block.n_samples;
  workers.run((block.n_outputs + GROUP - 1) / GROUP, [&](int64 task, int) {
    run_tuned([&] {
      const int64 end = smaller((task + 1) * GROUP, block.n_outputs);
      for (int sweep = 0; sweep < n_sweeps; ++sweep) {
        // A fixed order converges far more slowly.
        const Permutation order(draw_64(0, uint64(sweep)), uint32(n_samples),
                                bit_length(uint32(n_samples - 1)));
        for (uint32 turn = 0; turn < n_samples; ++turn) {
          const int64 sample = order[turn];
          const float* __restrict row = block.kernel + sample * n_samples;
          for (int64 output = task * GROUP; output < end; ++output) {
            const int64 index = output * n_samples + sample;
            const float target = block.targets[index], penalty = block.penalties[index];
            float updated = target - block.scores[index] + row[sample] * block.duals[index];
            updated /= row[sample] + penalty;
            if (block.hinge && updated * target < 0) updated = 0;
            const float step = updated - block.duals[index];
            if (step == 0) continue;
            block.duals[index] = updated;
            float* __restrict scores = block.scores + output * n_samples;
            for (int64 other = 0; other < n_samples; ++other) scores[other] += step * row[other];
          }
        }
      }
    });
  });
}
