// Finds each channel's lowest and highest finite value in each sample.
#pragma once

#include "signals.h"

// The grid is (samples, parts times channels). A part takes every so many values of each row. One
// that has no value gets infinity and minus infinity.
struct FindChannelEnds {
  Images images;
  const uint64* sizes;  // from MeasureSamples; null if no sample is padded
  double* ends;         // (n_samples, n_parts, n_channels, 2)
  int64 n_parts;

  PORTABLE void operator()(int64 sample, int64 column) const {
    const int64 part = column / images.n_channels, channel = column % images.n_channels;
    const int64 height = sizes ? int64(sizes[2 * sample]) : images.height;
    const int64 width = sizes ? int64(sizes[2 * sample + 1]) : images.width;
    double low = bits_double(0x7ffull << 52), high = -low;
    for (int64 down = 0; down < height; ++down) {
      for (int64 across = part; across < width; across += n_parts) {
        const double value = images(sample, down, across, channel);
        if (value - value != 0) continue;
        low = smaller(low, value);
        high = larger(high, value);
      }
    }
    double* own = ends + 2 * (sample * n_parts * images.n_channels + column);
    own[0] = low + 0.0;
    own[1] = high + 0.0;
  }
};
ELEMENTWISE(find_channel_ends, FindChannelEnds)
