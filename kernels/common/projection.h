// A split's test: a row is projected to one byte, which is compared with a threshold.
#pragma once

#include "portable.h"

constexpr uint32 N_CODES = 256;
constexpr uint32 MISSING = 255;
constexpr uint32 TOP_CODE = 254;

enum Shape : uint32 { AXIS, OBLIQUE, QUADRATIC };

// An axis split names the same feature twice, and has no conic.
struct Projection {
  uint32 first, second;
  bool subtract;
  uint32 conic;
};

// The mean of two codes, the second mirrored for a difference.
template <bool has_missing = true>
PORTABLE uint32 project_line(uint32 first, uint32 second, bool subtract) {
  uint32 value = (first + (subtract ? TOP_CODE - second : second) + 1) >> 1;
  return has_missing && larger(first, second) == MISSING ? MISSING : value;
}

// From the low bit: a centre (8 and 8), a weight (3), and a bit that is always set.
PORTABLE uint32 make_conic(uint32 first_centre, uint32 second_centre, uint32 weight) {
  return first_centre | second_centre << 8 | weight << 16 | 1u << 19;
}

// The radius of the ellipse w x^2 + (8 - w) y^2 through the row; with w = 0, of the hyperbola x y.
// The root keeps the values about as far apart as the codes, near the centre and far from it.
PORTABLE uint32 project_conic(uint32 first, uint32 second, uint32 conic) {
  const int32 x = int32(first) - int32(conic & 255), y = int32(second) - int32(conic >> 8 & 255);
  const int32 weight = conic >> 16 & 7;
  const int32 form = weight ? weight * x * x + (8 - weight) * y * y : 4 * x * y;
  const int32 radius = int32(square_root(float(larger(form, -form))) * 0.5f);
  const int32 value = (weight ? 0 : int32(TOP_CODE / 2)) + (form < 0 ? -radius : radius);
  return larger(first, second) == MISSING ? MISSING : smaller(uint32(larger(value, 0)), TOP_CODE);
}

PORTABLE uint32 project(uint32 first, uint32 second, bool subtract, uint32 conic) {
  return conic ? project_conic(first, second, conic) : project_line(first, second, subtract);
}

// Adding one wraps the missing code round to zero, below every threshold.
PORTABLE bool goes_right(uint32 value, uint32 threshold, uint32 missing_left) {
  return ((value + missing_left) & 255) > threshold + missing_left;
}

// From the low bit: threshold (8), missing_left (1), subtract (1), and 22 bits for the features:
// `first` in feature_bits, then `first ^ second` in the rest.
constexpr uint32 PAIR_BITS = 22;

struct Test {
  uint32 bits, conic;

  PORTABLE static Test of(Projection projection, uint32 threshold, uint32 missing_left,
                          uint32 feature_bits) {
    uint32 pair = projection.first | (projection.first ^ projection.second) << feature_bits;
    return {threshold | missing_left << 8 | uint32(projection.subtract) << 9 | pair << 10,
            projection.conic};
  }
  PORTABLE uint32 threshold() const { return bits & 255; }
  PORTABLE uint32 missing_left() const { return bits >> 8 & 1; }
  PORTABLE uint32 axis_feature() const { return bits >> 10; }
  PORTABLE Projection projection(uint32 feature_bits) const {
    uint32 pair = bits >> 10, first = pair & ((1u << feature_bits) - 1);
    return {first, first ^ pair >> feature_bits, bool(bits >> 9 & 1), conic};
  }
  PORTABLE bool sends_right(uint32 value) const {
    return goes_right(value, threshold(), missing_left());
  }
};
