// Hands what leaf counts contribute to the windows that were counted, and then to their values.
//
// A leaf that more windows reach than usual gives its contribution to those windows. One that fewer
// reach has lost them to the others, so its contribution goes to the windows in excess.
// Sums are floats, which both devices add in the same order.
#pragma once

#include "ferns.h"
#include "products.h"

constexpr uint32 OUTPUT_GROUP = 4;  // outputs are padded to a multiple of this
constexpr uint32 FERN_BATCH = 8;  // of one channel's ferns, which are summed before they are mixed

// A code contributes its amount times its weights.
struct FernCrediting {
  LeafCounting counting;      // whose codes have been filled in
  const ColumnScale* scales;  // by code, to give its amount. If null, that is 1
  const int16* weights;       // (n_samples or 1, n_codes, n_outputs)
  const int32* order;         // the ferns, by the channel to which they are credited
  const int32* channel_starts;
  float* maps;  // (n_samples, n_channels, height, width, n_outputs): is added to
  int64 weights_stride;
  uint32 n_channels, n_outputs;

  PORTABLE int64 first_code(uint32 fern, uint32 cell) const {
    return (int64(fern) * counting.n_cells() + cell) << counting.depth;
  }
  PORTABLE float* map(uint32 sample, uint32 channel) const {
    return maps +
           (int64(sample) * n_channels + channel) * counting.height * counting.width * n_outputs;
  }
};

// One leaf of one cell. Its amount is either `kept` or `lost`.
struct CountedLeaf {
  int32 kept, lost;
  int32 excess;  // of its share over the usual one. Every leaf that is reached has a little
  int32 share;   // of TOP_CODE squared

  PORTABLE static CountedLeaf of(uint8 code, ColumnScale scale, bool is_scaled) {
    const int32 amount = is_scaled ? standardized(code, scale) : 1, share = code * code;
    const int32 kept = amount > 0 && code ? amount : 0;
    const int32 excess = larger((share << 2 * MEAN_BITS) - scale.mean * scale.mean, 0);
    return {kept, amount - kept, excess + share, share};
  }
};

// What a leaf's windows would get, were they the whole of their cell.
struct LeafCredit {
  float own, of_lost;

  PORTABLE static LeafCredit of(CountedLeaf leaf, int32 total_excess) {
    const float inverse = float(TOP_CODE * TOP_CODE) / float(larger(leaf.share, 1));
    return {float(leaf.kept) * inverse,
            float(leaf.excess) * (1 / float(larger(total_excess, 1))) * inverse};
  }
  // `lost` is the sum over the cell's leaves of their lost amounts times their weights.
  template <class Floats>
  PORTABLE void write(const Floats& weight, const Floats& lost, Floats& credit) const {
    credit = weight * own + lost * of_lost;
  }
};

// The cells of a window, and its part of each. A corner that lies off the grid has none.
struct WindowCells {
  uint32 cells[4];
  float parts[4];

  PORTABLE static uint32 cell(const LeafCounting& job, const FernWindow& window, uint32 corner) {
    const uint32 step = corner / 2 * job.cells_across + corner % 2;
    return window.first_cell + (window.weights[corner] ? step : 0);
  }
  // `totals` are the weights of all the sample's windows, by cell.
  PORTABLE static WindowCells of(const LeafCounting& job, const FernWindow& window,
                                 const uint32* totals) {
    WindowCells found;
    for (uint32 corner = 0; corner < 4; ++corner) {
      found.cells[corner] = cell(job, window, corner);
      found.parts[corner] = float(window.weights[corner]) / float(totals[found.cells[corner]]);
    }
    return found;
  }
};

// Each item of a line is shared evenly among those from `before` it to `after` it that exist.
struct Spreading {
  const float* source;   // (n_lines, length, n_lanes)
  float* target;         // the same: is added to
  const int32* lengths;  // of each sample's lines; null if all have `length`
  int64 n_lines, lines_per_sample, n_lanes;
  int32 length, before, after;

  template <uint32 LANES>
  PORTABLE void spread(int64 line, int64 first_lane) const {
    const int32 end = lengths ? lengths[line / lines_per_sample] : length;
    const int64 start = line * length * n_lanes + first_lane;
    float sums[LANES] = {};
    auto add = [&](int32 place, float sign) {
      const float part = sign / float(smaller(place + after + 1, end) - larger(place - before, 0));
      const float* items = source + start + place * n_lanes;
      for (uint32 lane = 0; lane < LANES; ++lane) sums[lane] += items[lane] * part;
    };
    for (int32 place = 0; place < smaller(before, end); ++place) add(place, 1);
    for (int32 place = 0; place < end; ++place) {
      if (place + before < end) add(place + before, 1);
      float* items = target + start + place * n_lanes;
      for (uint32 lane = 0; lane < LANES; ++lane) items[lane] += sums[lane];
      if (place >= after) add(place - after, -1);
    }
  }
};
