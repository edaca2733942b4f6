// From samples to the planes of 14-bit integers that ferns read. Saved models depend on every step.
//
// Arrays of integers have shape (n_samples, n_planes, height, width). A grid's row is one of their
// lines, counted over the first three axes, and its column a place along that line.
#pragma once

#include "plane_values.h"

constexpr int32 ROUGHNESS_GAIN = 4;  // steps are small, and their mean would lose bits
constexpr int16 GAP = -1;            // a missing value, until it is filled

struct Line {
  int64 sample, plane, down;

  PORTABLE Line(int64 row, int64 n_planes, int64 height)
      : sample(row / height / n_planes), plane(row / height % n_planes), down(row % height) {}
};

// Finds each sample's size without its padding. The grid is (samples, rows of the images times
// parts). A part takes every so many values of its row.
struct MeasureSamples {
  Images images;
  uint64* sizes;  // (n_samples, 2), of zeros
  int64 n_parts;
  uint32 zeros_pad;  // as NaN always does

  PORTABLE void operator()(int64 sample, int64 column) const {
    const int64 down = column / n_parts, part = column % n_parts;
    for (int64 across = images.width - 1 - part; across >= 0; across -= n_parts) {
      for (int64 channel = 0; channel < images.n_channels; ++channel) {
        const double value = images(sample, down, across, channel);
        if (value != value || (zeros_pad && value == 0)) continue;
        atomic_raise(sizes + 2 * sample, uint64(down + 1));
        atomic_raise(sizes + 2 * sample + 1, uint64(across + 1));
        return;
      }
    }
  }
};
ELEMENTWISE(measure_samples, MeasureSamples)

// Where a place lies in a line of `own` values that is stretched to `length`.
struct Interpolation {
  int64 before;
  float share;  // of the value after that one

  PORTABLE Interpolation(int64 place, int64 own, int64 length) : before(place), share(0) {
    if (own == length) return;
    const int64 scaled = place * (own - 1), divisor = larger(length - 1, 1ll);
    before = scaled / divisor;
    share = float(double(scaled % divisor) / double(divisor));
  }

  template <class Read>
  PORTABLE float interpolate(Read read) const {
    const float first = read(before);
    return share == 0 ? first : first + (read(before + 1) - first) * share;
  }
};

// Turns values into steps. Samples are stretched to the new size; or without `stretches`, their
// last value is repeated.
//
// Without `levels`, the steps are even, and start from a channel's origin. With them, steps grow
// with the distance from the origin, and each channel gets a second plane after all the first ones.
// That has the sample's own centre for its origin and its own spread for its unit.
struct QuantizeSignals {
  Images images;
  const uint64* sizes;            // from MeasureSamples; null if no sample is padded
  const double *origins, *units;  // by channel
  const double* levels;           // from MeasureLevels, or null
  const double* brightness;       // by sample: what its values are divided by; or null
  float gain;
  int16* signals;
  int64 height, width;
  uint32 stretches;

  PORTABLE void operator()(int64 row, int64 column) const {
    const Line line(row, images.n_channels * (levels ? 2 : 1), height);
    const int64 channel = line.plane % images.n_channels;
    double origin = origins[channel], unit = units[channel];
    if (brightness) origin *= brightness[line.sample], unit *= brightness[line.sample];
    if (line.plane >= images.n_channels) {
      const double* level = levels + 2 * (line.sample * images.n_channels + channel);
      if (level[0] == level[0]) origin = level[0];
      if (level[1] > 0) unit = level[1];
    }
    const int64 own_height = sizes ? larger(int64(sizes[2 * line.sample]), 1ll) : images.height;
    const int64 own_width = sizes ? larger(int64(sizes[2 * line.sample + 1]), 1ll) : images.width;
    const Interpolation vertical(line.down, own_height, height);
    const Interpolation horizontal =
        stretches ? Interpolation(column, own_width, width)
                  : Interpolation(smaller(column, own_width - 1), width, width);
    const float value = horizontal.interpolate([&](int64 across) {
      return vertical.interpolate([&](int64 down) {
        const double distance = (images(line.sample, down, across, channel) - origin) / unit;
        if (!levels) return float(clipped(distance, 0.0, double(TOP_VALUE)));  // NaN stays
        if (distance == 0) return float(TOP_VALUE / 2);  // as in any blank background
        const float compressed = inverse_sinh(float(clipped(distance, -1e9, 1e9)));
        return clipped(compressed * gain + TOP_VALUE / 2, 0.0f, float(TOP_VALUE));
      });
    });
    signals[row * width + column] = value == value ? int16(round_to_even(value)) : GAP;
  }
};
ELEMENTWISE(quantize_signals, QuantizeSignals)

// A gap takes the last value before it in its line, or else the first. The grid is (1, lines).
struct FillGaps {
  int16* signals;
  int64 width;

  PORTABLE void operator()(int64, int64 row) const {
    int16* line = signals + row * width;
    int64 first = 0;
    while (first < width && line[first] == GAP) ++first;
    int16 last = first < width ? line[first] : int16(TOP_VALUE / 2);
    for (int64 place = 0; place < width; ++place) {
      if (line[place] == GAP) line[place] = last;
      last = line[place];
    }
  }
};
ELEMENTWISE(fill_gaps, FillGaps)

// Copies padded sequences to where they lie end to end; or without `packs`, back again. A line is
// then padded with its last value.
struct MoveSequences {
  int16 *padded, *packed;
  const int64* spans;  // by sample: where it begins in `packed`, and its length
  int64 n_planes, width;
  uint32 packs;

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 start = spans[row / n_planes * 2], length = spans[row / n_planes * 2 + 1];
    int16* line = packed + start + row % n_planes * length;
    if (!packs) {
      padded[row * width + column] = line[smaller(column, length - 1)];
    } else if (column < length) {
      line[column] = padded[row * width + column];
    }
  }
};
ELEMENTWISE(move_sequences, MoveSequences)

// Repeats the edges. Any planes after the channels' are their roughness: the size of each step.
struct PadSignals {
  const int16* signals;
  int16* padded;
  int64 n_channels, n_planes;
  int32 height, width, top, left, padded_height, padded_width;

  PORTABLE void operator()(int64 row, int64 column) const {
    const Line line(row, n_planes, padded_height);
    const int64 down = clipped<int64>(line.down - top, 0, height - 1);
    const int16* values =
        signals + ((line.sample * n_channels + line.plane % n_channels) * height + down) * width;
    int32 value = values[clipped<int64>(column - left, 0, width - 1)];
    if (line.plane >= n_channels) {
      const int32 step = values[clipped<int64>(column + 1 - left, 0, width - 1)] - value;
      value = smaller(larger(step, -step), TOP_VALUE / ROUGHNESS_GAIN) * ROUGHNESS_GAIN;
    }
    padded[row * padded_width + column] = int16(value);
  }
};
ELEMENTWISE(pad_signals, PadSignals)

// Averages each value with those `down` and `across` from it, which shrinks the planes by as much.
struct SmoothSignals {
  const int16* signals;
  int16* smooth;
  int64 height, width, down, across;  // the size is that of `smooth`

  PORTABLE void operator()(int64 row, int64 column) const {
    const int16* upper = signals + (row + row / height * down) * (width + across) + column;
    const int16* lower = upper + down * (width + across);
    const int32 left = (upper[0] + lower[0]) >> 1, right = (upper[across] + lower[across]) >> 1;
    smooth[row * width + column] = int16((left + right) >> 1);
  }
};
ELEMENTWISE(smooth_signals, SmoothSignals)

// Cuts out what the windows of one dilation read. With a `slope_span`, the channels' slopes go
// between their values and their roughness.
struct CutPlanes {
  const int16* smooth;
  int16* planes;
  int64 n_channels, smooth_height, smooth_width, top, left, height, width, slope_span;

  PORTABLE void operator()(int64 row, int64 column) const {
    const Line line(row, slope_span ? 3 * n_channels : n_channels, height);
    const bool is_later = line.plane >= n_channels;
    const int64 source =
        line.sample * (slope_span ? 2 : 1) * n_channels + line.plane - (is_later ? n_channels : 0);
    const int16* values =
        smooth + (source * smooth_height + top + line.down) * smooth_width + left + column;
    int32 value = values[0];
    if (is_later && line.plane < 2 * n_channels) {
      const int32 slope = values[slope_span - slope_span / 2] - values[-(slope_span / 2)];
      value = clipped(slope, -(TOP_VALUE / 2), TOP_VALUE / 2);
    }
    planes[row * width + column] = int16(value);
  }
};
ELEMENTWISE(cut_planes, CutPlanes)

// A sequence's values as floats, in the order of step and then channel. The grid is that of
// `floats`.
struct ReadSignals {
  const int16* signals;  // (n_samples, n_planes, length), of which the first planes are read
  float* floats;
  int32 n_channels, n_planes, length;

  PORTABLE void operator()(int64 sample, int64 column) const {
    const int32 step = int32(column) / n_channels, channel = int32(column) % n_channels;
    floats[sample * length * n_channels + column] =
        signals[(sample * n_planes + channel) * length + step];
  }
};
ELEMENTWISE(read_signals, ReadSignals)
