// From a recording or an image to the planes of 14-bit integers that a segmenter reads. Saved
// models depend on every step. A recording is an image of one line.
#pragma once

#include "plane_values.h"

constexpr int32 MID_VALUE = (TOP_VALUE + 1) / 2;
constexpr int64 FILLED_STEPS = 4;  // how far along its line a missing value looks for known ones

PORTABLE int16 nearest_value(float value) {
  return int16(int32(clipped(value, 0.0f, float(TOP_VALUE)) + 0.5f));
}

// Puts the size of a difference on a square-root scale, which keeps small ones apart.
PORTABLE int16 root_value(float size) {
  return nearest_value(square_root(size * float(MID_VALUE)));
}

// Steps grow with the distance from a channel's centre, so that a few far values leave the others
// their detail. The grid is (positions, channels).
struct QuantizeChannels {
  Images images;  // of one sample
  const double *wide_centres,
      *wide_factors;  // for float64 input, which alone needs such arithmetic
  const float* centres;
  const float* factors;  // about one over the spread; powers of two, so both types round alike
  const float* gains;    // steps for each doubling of the distance, far from the centre
  Matrix<int16> values;

  // In spreads from the centre.
  PORTABLE float distance(int64 down, int64 across, int64 channel) const {
    const uint8* item = images.data + down * images.row_stride + across * images.column_stride +
                        channel * images.channel_stride;
    if (images.item_bytes == 8) {
      return float((*reinterpret_cast<const double*>(item) - wide_centres[channel]) *
                   wide_factors[channel]);
    }
    const float value = images.item_bytes == 1 ? *item : *reinterpret_cast<const float*>(item);
    return (flushed(value) - centres[channel]) * factors[channel];
  }

  // The mean of the nearest known values, or the centre if none is near.
  PORTABLE float filling(int64 down, int64 across, int64 channel) const {
    NOT_UNROLLED
    for (int64 step = 1; step <= FILLED_STEPS; ++step) {
      float sum = 0, count = 0;
      NOT_UNROLLED
      for (int64 place = across - step; place <= across + step; place += 2 * step) {
        if (place < 0 || place >= images.width) continue;
        const float near = distance(down, place, channel);
        if (near - near == 0) sum += near, count += 1;
      }
      if (count > 0) return sum / count;
    }
    return 0;
  }

  PORTABLE void operator()(int64 position, int64 channel) const {
    constexpr float FARTHEST = 1e15f;  // whose square is still finite
    const int64 down = uint32(position) / uint32(images.width);
    const int64 across = position - down * images.width;
    float own = distance(down, across, channel);
    if (own != own) own = filling(down, across, channel);
    const float steps = inverse_sinh(clipped(own, -FARTHEST, FARTHEST)) * gains[channel];
    values(position, channel) = nearest_value(float(MID_VALUE) + steps);
  }
};
ELEMENTWISE(quantize_channels, QuantizeChannels)

// Turns many channels into a few weighted sums. The grid is (positions, components).
struct MixChannels {
  const int16* values;   // (n_positions, n_channels)
  const int16* weights;  // (n_components, n_channels)
  const float* gains;    // by component
  Matrix<int16> components;
  int64 n_channels;

  PORTABLE void operator()(int64 position, int64 component) const {
    const int16* own = values + position * n_channels;
    int64 sum = 0;
    for (int64 channel = 0; channel < n_channels; ++channel) {
      sum += (own[channel] - MID_VALUE) * weights[component * n_channels + channel];
    }
    const float steps = float(sum) * gains[component];
    components(position, component) = nearest_value(float(MID_VALUE) + steps);
  }
};
ELEMENTWISE(mix_channels, MixChannels)

// The mean, the least and the greatest value of each cell of a recording. The grid is (channels,
// cells).
struct SummarizeCells {
  Matrix<const int16> steps;  // (n_channels, n_cells * stride)
  int16* summaries;           // (3, n_channels, n_cells)
  int64 n_channels, n_cells;
  int32 stride;

  PORTABLE void operator()(int64 channel, int64 cell) const {
    const int16* own = &steps(channel, cell * stride);
    int32 sum = stride / 2;
    int16 least = TOP_VALUE, most = 0;
    for (int32 step = 0; step < stride; ++step) {
      sum += own[step], least = smaller(least, own[step]), most = larger(most, own[step]);
    }
    const int64 first = channel * n_cells + cell, next = n_channels * n_cells;
    summaries[first] = int16(sum / stride);
    summaries[first + next] = least, summaries[first + 2 * next] = most;
  }
};
ELEMENTWISE(summarize_cells, SummarizeCells)

// How a recording moves within each cell, between steps that lie `distance` apart: the mean sizes
// of its slope and its bend, and how often it rises, bends up, turns, and moves with the slope or
// the bend of the next channel. The grid is (channels, cells).
struct MeasureMotion {
  Matrix<const int16> steps;  // as in SummarizeCells, and readable for `distance` beyond each end
  int16* measures;            // (7, n_channels, n_cells)
  int64 n_channels, n_cells;
  int32 stride, distance;

  PORTABLE void operator()(int64 channel, int64 cell) const {
    const int16* own = &steps(channel, cell * stride);
    const int16* other = &steps(channel + 1 < n_channels ? channel + 1 : 0, cell * stride);
    int32 slopes = 0, bends = 0, n_rises = 0, n_cups = 0, n_turns = 0, n_along = 0, n_behind = 0;
    for (int64 step = 0; step < stride; ++step) {
      const int32 into = own[step] - own[step - distance], out = own[step + distance] - own[step];
      const int32 slope = into + out, bend = out - into;
      const int32 before = other[step - distance], after = other[step + distance];
      slopes += larger(slope, -slope), bends += larger(bend, -bend);
      n_rises += slope > 0, n_cups += bend > 0, n_turns += (into > 0) != (out > 0);
      n_along += (slope > 0) == (after > before);
      n_behind += (slope > 0) == (before + after > 2 * other[step]);
    }
    int16* out = measures + channel * n_cells + cell;
    const int64 next = n_channels * n_cells;
    const float share = 1.0f / float(stride), unit = float(TOP_VALUE) * share;
    out[0] = root_value(float(slopes) * share), out[next] = root_value(float(bends) * share);
    out[2 * next] = nearest_value(float(n_rises) * unit);
    out[3 * next] = nearest_value(float(n_cups) * unit);
    out[4 * next] = nearest_value(float(n_turns) * unit);
    out[5 * next] = nearest_value(float(n_along) * unit);
    out[6 * next] = nearest_value(float(n_behind) * unit);
  }
};
ELEMENTWISE(measure_motion, MeasureMotion)
