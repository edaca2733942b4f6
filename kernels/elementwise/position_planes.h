// Describes the surroundings of every position at once. Saved models depend on every step.
//
// A stack of planes, (n_planes, height, width) in C order, is read as one long line, in which a
// neighbour lies at a fixed offset: `across` or `down`, which is 0 for a recording. So a warp
// always reads and writes side by side. Values near a plane's edges are wrong, and lie in its
// padding.
#pragma once

#include "position_inputs.h"

// Cuts a window out of planes, and mirrors them where it reaches beyond their edges. The grid is
// (planes times the window's lines, its width).
struct PadPlanes {
  const int16* planes;
  int16* padded;
  int64 height, width, top, left, padded_height, padded_width;

  static PORTABLE int64 mirrored(int64 place, int64 length) {
    if (place >= 0 && place < length) return place;
    const int64 turn = uint32(place < 0 ? -1 - place : place) % uint32(2 * length);
    return turn < length ? turn : 2 * length - 1 - turn;
  }

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 plane = uint32(row) / uint32(padded_height);
    const int64 down = mirrored(top + row - plane * padded_height, height);
    padded[row * padded_width + column] =
        planes[(plane * height + down) * width + mirrored(left + column, width)];
  }
};
ELEMENTWISE(pad_planes, PadPlanes)

// The positions of a stack whose eight neighbours are all in it. The grid is (1, those positions).
struct Neighbours {
  const int16* centres;
  int64 down, across;
};

// Blurs by the weights 1, 2, 1 along each axis. Each blur at twice the distance of the last doubles
// the scale, so every scale costs the same.
struct BlurPlanes {
  Neighbours around;
  int16* blurred;

  PORTABLE void operator()(int64, int64 place) const {
    const int16* at = around.centres + place;
    const int64 down = around.down, across = around.across;
    const int32 above = at[-down - across] + 2 * at[-down] + at[across - down];
    const int32 beside = at[-across] + 2 * at[0] + at[across];
    const int32 below = at[down - across] + 2 * at[down] + at[down + across];
    blurred[place] = int16((above + 2 * beside + below + 8) >> 4);
  }
};
ELEMENTWISE(blur_planes, BlurPlanes)

// A difference of either sign, on a square-root scale about the middle value.
PORTABLE int16 signed_root_value(float difference) {
  const float root = square_root(larger(difference, -difference) * float(MID_VALUE / 4));
  return nearest_value(float(MID_VALUE) + (difference < 0 ? -root : root));
}

// The slope and the bend of a recording.
struct ShapeLines {
  Neighbours around;
  int16 *slopes, *bends;

  PORTABLE void operator()(int64, int64 place) const {
    const int16* at = around.centres + place;
    const int32 before = at[-around.across], own = at[0], after = at[around.across];
    slopes[place] = signed_root_value(float(after - before));
    bends[place] = signed_root_value(float(before + after - 2 * own));
  }
};
ELEMENTWISE(shape_lines, ShapeLines)

// What does not change when an image is turned: its steepness, its greatest and least bend (the
// Hessian's eigenvalues), and their sum.
struct ShapeImages {
  Neighbours around;
  int16 *slopes, *most_bends, *least_bends, *total_bends;

  PORTABLE void operator()(int64, int64 place) const {
    const int16* at = around.centres + place;
    const int64 down = around.down, across = around.across;
    const int32 left = at[-across], right = at[across], above = at[-down], below = at[down];
    const int32 twist =
        at[down + across] + at[-down - across] - at[down - across] - at[across - down];
    const float rise = float(right - left), fall = float(below - above);
    const float sum = float(left + right + above + below - 4 * at[0]);
    const float gap = float(left + right - above - below), shear = float(twist) * 0.5f;
    const float spread = square_root(gap * gap + shear * shear);
    slopes[place] = root_value(square_root(rise * rise + fall * fall));
    most_bends[place] = signed_root_value((sum + spread) * 0.5f);
    least_bends[place] = signed_root_value((sum - spread) * 0.5f);
    total_bends[place] = signed_root_value(sum * 0.5f);
  }
};
ELEMENTWISE(shape_images, ShapeImages)

// The size of the bend along one direction, which is the sum of the two offsets.
struct MeasureRoughness {
  Neighbours around;
  int16* roughness;

  PORTABLE void operator()(int64, int64 place) const {
    const int16* at = around.centres + place;
    const int64 step = around.down + around.across;
    const int32 bend = at[-step] + at[step] - 2 * at[0];
    roughness[place] = root_value(float(larger(bend, -bend)));
  }
};
ELEMENTWISE(measure_roughness, MeasureRoughness)

// Turns a window of each plane into the byte codes that trees read. The grid is (planes times the
// window's lines, its width).
struct CodePlanes {
  const int16* planes;
  const uint8* tables;  // (n_planes, TOP_VALUE + 1): each value's code
  uint8* codes;
  int64 height, width, top, left, coded_height, coded_width;

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 plane = uint32(row) / uint32(coded_height);
    const int64 down = top + row - plane * coded_height;
    // The padding may hold anything.
    const int32 value = planes[(plane * height + down) * width + left + column] & TOP_VALUE;
    codes[row * coded_width + column] = tables[plane * (TOP_VALUE + 1) + value];
  }
};
ELEMENTWISE(code_planes, CodePlanes)

// Copies some positions' features out of planes, into rows of a table. The grid is (those
// positions, features).
template <class Item>
struct GatherPositions {
  const Item* planes;
  const int32 *places, *offsets;  // of each position in a plane, and from there to each feature
  const int32* rows;              // of the table, for each position
  Matrix<Item> table;

  PORTABLE void operator()(int64 position, int64 feature) const {
    table(rows[position], feature) = planes[int64(places[position]) + offsets[feature]];
  }
};
ELEMENTWISE(gather_values, GatherPositions<int16>)
ELEMENTWISE(gather_codes, GatherPositions<uint8>)
