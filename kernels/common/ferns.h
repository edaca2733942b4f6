// Counts the leaves that a sample's windows reach in ferns: complete trees with one test a depth.
#pragma once

#include "random.h"
#include "vectors.h"

constexpr uint32 MAX_FERN_DEPTH = 5;
constexpr uint32 RUN_LENGTH = 16;  // neighbouring positions in a row are read or skipped together
constexpr uint32 CELL_STEPS = 16;  // in which a window is shared between two cells

struct Tap {
  int16 plane, down, across;  // in the window, before dilation
};

// Whether first - second + third - fourth is above the threshold. It has 1, 2 or 4 taps.
struct FernTest {
  Tap taps[4];
  int16 threshold, n_taps;
};

// A window, and its weights in the corners of a square of four cells.
struct FernWindow {
  int32 offset;
  uint32 first_cell;
  uint16 weights[4];  // by row, then column. They add up to CELL_STEPS squared, or to 0 past a row
};

struct LeafCounting {
  const int16* planes;    // (n_samples, n_planes, padded height, padded width)
  const int32* widths;    // each sample's positions across; null if all have `width`
  const FernTest* tests;  // (n_ferns, depth)
  void* codes;            // (n_samples, n_ferns, cells down, cells across, leaves)
  int64 sample_stride, codes_stride;
  int32 plane_stride, row_stride, dilation;
  uint32 n_samples, height, width, n_ferns, depth, max_taps, cells_down, cells_across, max_runs;

  PORTABLE uint32 n_cells() const { return cells_down * cells_across; }
  PORTABLE uint32 width_of(uint32 sample) const { return widths ? uint32(widths[sample]) : width; }
  // One fern's items of `codes`, which are bytes if they are counts, and int16 if they are credits.
  template <class Item>
  PORTABLE Item* items(uint32 sample, uint32 fern) const {
    return reinterpret_cast<Item*>(static_cast<char*>(codes) + sample * codes_stride) +
           (int64(fern) * n_cells() << depth);
  }
  // A window's index among a sample's, from its offset.
  PORTABLE uint32 window_index(int32 offset) const {
    return uint32(offset / row_stride) * width + uint32(offset % row_stride);
  }
  PORTABLE int32 offset(Tap tap) const {
    return tap.plane * plane_stride + (tap.down * row_stride + tap.across) * dilation;
  }
};

// The positions of one sample. Past `max_runs`, one run is drawn from each of equal stretches.
class FernWindows {
 public:
  PORTABLE FernWindows(const LeafCounting& job, uint32 sample)
      : width_(job.width_of(sample)),
        runs_across_((width_ + RUN_LENGTH - 1) / RUN_LENGTH),
        all_runs_(runs_across_ * job.height),
        n_runs_(smaller(all_runs_, job.max_runs)) {}

  PORTABLE uint32 size() const { return n_runs_ * RUN_LENGTH; }

  PORTABLE FernWindow at(const LeafCounting& job, uint32 index) const {
    const uint32 run = drawn_run(index / RUN_LENGTH);
    const uint32 down = run / runs_across_;
    const uint32 across = run % runs_across_ * RUN_LENGTH + index % RUN_LENGTH;
    if (across >= width_) return {};
    uint32 lower, right;
    const uint32 row = locate(down, job.height, job.cells_down, lower);
    const uint32 column = locate(across, width_, job.cells_across, right);
    const uint32 upper = CELL_STEPS - lower, left = CELL_STEPS - right;
    return {
        int32(down) * job.row_stride + int32(across),
        row * job.cells_across + column,
        {uint16(upper * left), uint16(upper * right), uint16(lower * left), uint16(lower * right)}};
  }

  // Two neighbouring stretches can draw one run. Only the first has it here, so it has one owner.
  PORTABLE FernWindow distinct_at(const LeafCounting& job, uint32 index) const {
    const uint32 stretch = index / RUN_LENGTH;
    return stretch && drawn_run(stretch) == drawn_run(stretch - 1) ? FernWindow{} : at(job, index);
  }

 private:
  PORTABLE uint32 drawn_run(uint32 stretch) const {
    if (n_runs_ == all_runs_) return stretch;
    return uint32((uint64(stretch) * all_runs_ + below(draw_32(0, stretch), all_runs_)) / n_runs_);
  }

  // The last cell whose centre is not past the place, and the next cell's share of it.
  static PORTABLE uint32 locate(uint32 place, uint32 length, uint32 n_cells, uint32& share) {
    constexpr uint32 HALF = CELL_STEPS / 2;
    const uint32 steps = uint32((2ull * place + 1) * n_cells * HALF / length);
    const uint32 from_first = smaller(larger(steps, HALF) - HALF, (n_cells - 1) * CELL_STEPS);
    share = from_first % CELL_STEPS;
    return from_first / CELL_STEPS;
  }

  uint32 width_, runs_across_, all_runs_, n_runs_;
};

// As share_code, with the division done once a cell. Counts stay below 2^31.
PORTABLE float count_scale(uint32 total) {
  return float(TOP_CODE * TOP_CODE) / float(larger(total, 1u));
}
PORTABLE uint8 count_code(uint32 count, float scale) {
  return uint8(int32(square_root(float(int32(count)) * scale) + 0.5f));
}

// The mean of the credits for a leaf in a window's cells. `credits` are one fern's, like its codes.
PORTABLE int16 window_credit(const LeafCounting& job, const int16* credits, uint32 first_cell,
                             const uint32 (&weights)[4], uint32 leaf) {
  int32 sum = CELL_STEPS * CELL_STEPS / 2;
  for (uint32 corner = 0; corner < 4; ++corner) {
    const uint32 cell = first_cell + corner / 2 * job.cells_across + corner % 2;
    if (weights[corner]) sum += int32(weights[corner]) * credits[(cell << job.depth) + leaf];
  }
  static_assert(CELL_STEPS == 16);
  return int16(sum >> 8);
}
