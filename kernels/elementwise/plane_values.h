// Input as the kernels read it, and the range of the planes of integers that they turn it into.
#pragma once

#include "../common/logarithm.h"
#include "elementwise.h"

constexpr int32 TOP_VALUE = (1 << 14) - 1;  // so that two values less two others fit an int16

// Of shape (n_samples, height, width, n_channels), with strides in bytes. NaN pads their ends.
struct Images {
  const uint8* data;
  int64 sample_stride, row_stride, column_stride, channel_stride;
  int64 height, width, n_channels;
  uint32 item_bytes;

  PORTABLE double operator()(int64 sample, int64 down, int64 across, int64 channel) const {
    const int64 place = down * row_stride + across * column_stride + channel * channel_stride;
    return read_value(data + sample * sample_stride + place, item_bytes);
  }
};
