// A class map is a plane for each class, with its probability at each cell in 14 bits.
#pragma once

#include "../common/vectors.h"
#include "position_inputs.h"

// Writes a tile's vote into the maps. The grid is the tile's shape.
struct WriteMaps {
  const uint64* sums;     // (places, n_classes), with the tile's lines `line_places` apart
  const int16* earlier;   // the level before's maps, or null
  const uint8* is_fixed;  // by class: whether it keeps its probability from the level before
  int16* maps;            // (n_classes, height, width)
  int64 line_places, height, width, top, left;
  uint32 n_classes;

  PORTABLE void operator()(int64 down, int64 across) const {
    const uint64* own = sums + (down * line_places + across) * n_classes;
    const int64 place = (top + down) * width + left + across, area = height * width;
    float total = 0, room = TOP_VALUE;
    for (uint32 label = 0; label < n_classes; ++label) {
      if (earlier && is_fixed[label]) {
        room -= float(earlier[label * area + place]);
      } else {
        total += float(int64(own[label]));
      }
    }
    const float unit = room / larger(total, 1.0f);
    for (uint32 label = 0; label < n_classes; ++label) {
      maps[label * area + place] = earlier && is_fixed[label]
                                       ? earlier[label * area + place]
                                       : nearest_value(float(int64(own[label])) * unit);
    }
  }
};
ELEMENTWISE(write_maps, WriteMaps)

// Interpolates a window of the maps from the middles of their cells to every position. It gives
// probabilities, the likeliest class, or both. The grid is the window's shape.
struct ReadMaps {
  const int16* maps;
  float* probabilities;  // (window's height, its width, n_classes), or null
  int32* labels;         // or null
  int64 height, width, top, left, window_width;
  int32 stride;  // the positions in a cell, along a line
  uint32 n_classes;

  PORTABLE void operator()(int64 down, int64 across) const {
    constexpr int32 WHOLE = 1 << 24;
    // In half steps from the middle of the first cell.
    const uint32 span = 2 * uint32(stride);
    const auto place = uint32(larger(2 * (left + across) + 1 - stride, 0ll));
    const int64 first = place / span, second = smaller(first + 1, width - 1);
    const auto far = int32(place % span), near = int32(span) - far;
    const int16* line = maps + (top + down) * width;
    auto share = [&](uint32 label) {  // never zero, so that its logarithm is finite
      const int16* own = line + label * height * width;
      return larger(own[first] * near + own[second] * far, 1);
    };
    int32 total = 0, most = 0;
    uint32 likeliest = 0;
    for (uint32 label = 0; label < n_classes; ++label) {
      const int32 own = share(label);
      total += own;
      if (own > most) most = own, likeliest = label;
    }
    const int64 index = down * window_width + across;
    if (labels) labels[index] = int32(likeliest);
    if (!probabilities) return;
    // Whole units add up exactly. Rounding down leaves a few, which go to the likeliest class.
    float* out = probabilities + index * n_classes;
    const float unit = float(WHOLE - 4) / float(total);
    int32 rest = WHOLE;
    for (uint32 label = 0; label < n_classes; ++label) {
      if (label == likeliest) continue;
      const auto units = int32(float(share(label)) * unit);
      out[label] = float(units) / WHOLE, rest -= units;
    }
    out[likeliest] = float(rest) / WHOLE;
  }
};
ELEMENTWISE(read_maps, ReadMaps)

// Copies the class vectors of some cells into rows of sums. The grid is (those cells, classes).
struct GatherVectors {
  const int16* planes;
  const int32 *places, *offsets, *rows;  // as in GatherPositions
  Matrix<uint64> table;

  PORTABLE void operator()(int64 position, int64 label) const {
    const int16 share = planes[int64(places[position]) + offsets[label]];
    table(rows[position], label) = uint64(larger(share, int16(1)));
  }
};
ELEMENTWISE(gather_vectors, GatherVectors)
