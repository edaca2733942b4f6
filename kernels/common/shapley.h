// Exact Shapley values of trees with axis splits, as a sum over their leaves.
//
// A leaf's path sets one condition on each of its features. Let z be the share of the training rows
// that a condition lets pass, and o be 1 if this row passes it, else 0. A coalition of features
// then reaches the leaf with the product of its members' o and the others' z. Shapley's weights are
// a Beta integral, so feature i's part of the leaf's value is
//
//   (o_i - z_i) * integral from 0 to 1 of the product over j != i of (z_j (1 - t) + o_j t) dt.
//
// That is a polynomial, which Gauss-Legendre quadrature integrates exactly. No term is negative,
// so float32 loses nothing to cancellation, however deep the leaf.
#pragma once

#include "credits.h"

struct Condition {
  uint32 feature;
  float share;  // z
  uint8 low, end, takes_missing, unused;

  PORTABLE bool admits(uint8 code) const {
    return ((code >= low) & (code < end)) | ((code == MISSING) & (takes_missing != 0));
  }
};

// In the unit of the sums, and at most 2^30 in size.
struct LeafValue {
  uint32 output;
  float value;
};

struct LeafPath {
  uint32 first_condition, n_conditions, first_value, n_values;
};

struct QuadraturePoint {
  float place, rest, weight;  // t and 1 - t
};

// The rules lie end to end: one of FEW_POINTS, and then one for each multiple of MANY_POINTS.
constexpr uint32 FEW_POINTS = 4, MANY_POINTS = 8;

struct PathCrediting {
  View view;
  Credits credits;
  const LeafPath* paths;
  const Condition* conditions;
  const LeafValue* values;
  const QuadraturePoint* points;
  uint32 n_paths, n_features;

  // For a tile of rows, whose codes column(feature) points at. Calls add(feature, output, amounts).
  template <uint32 ROWS, class Column, class Add>
  PORTABLE void credit_path(LeafPath path, Column column, Add add) const {
    if (path.n_conditions <= 2 * FEW_POINTS) {
      return integrate<ROWS, FEW_POINTS>(path, points, column, add);
    }
    const uint32 n_groups = (path.n_conditions - 1) / (2 * MANY_POINTS) + 1;
    const QuadraturePoint* rule = points + FEW_POINTS + MANY_POINTS * n_groups * (n_groups - 1) / 2;
    for (uint32 group = 0; group < n_groups; ++group) {
      integrate<ROWS, MANY_POINTS>(path, rule + group * MANY_POINTS, column, add);
    }
  }

 private:
  template <uint32 ROWS, uint32 POINTS, class Column, class Add>
  PORTABLE void integrate(LeafPath path, const QuadraturePoint* rule, Column column,
                          Add add) const {
    float products[POINTS][ROWS], failing[POINTS], passing[POINTS];
    int32 passes[ROWS];
    auto read = [&](uint32 index) {
      const Condition condition = conditions[path.first_condition + index];
      const uint8* codes = column(condition.feature);
      for (uint32 row = 0; row < ROWS; ++row) passes[row] = condition.admits(codes[row]);
      for (uint32 point = 0; point < POINTS; ++point) {
        failing[point] = condition.share * rule[point].rest;
        passing[point] = failing[point] + rule[point].place;
      }
      return condition;
    };
    for (uint32 point = 0; point < POINTS; ++point) {
      for (uint32 row = 0; row < ROWS; ++row) products[point][row] = rule[point].weight;
    }
    for (uint32 index = 0; index < path.n_conditions; ++index) {
      read(index);
      for (uint32 row = 0; row < ROWS; ++row) {
        for (uint32 point = 0; point < POINTS; ++point) {
          // Products never fall to subnormal numbers, which are slow, and which a GPU flushes.
          const float factor = passes[row] ? passing[point] : failing[point];
          products[point][row] = larger(products[point][row] * factor, 0x1p-60f);
        }
      }
    }
    // Where o is 0, z cancels, so all the conditions that a row fails have the same part.
    float failed_parts[ROWS], slopes[POINTS];
    auto weigh = [&](uint32 row) {
      float sum = 0;
      for (uint32 point = 0; point < POINTS; ++point) sum += products[point][row] * slopes[point];
      return sum;
    };
    for (uint32 point = 0; point < POINTS; ++point) slopes[point] = -1 / rule[point].rest;
    for (uint32 row = 0; row < ROWS; ++row) failed_parts[row] = weigh(row);
    for (uint32 index = 0; index < path.n_conditions; ++index) {
      const Condition condition = read(index);
      for (uint32 point = 0; point < POINTS; ++point) {
        slopes[point] = (1 - condition.share) / passing[point];
      }
      float parts[ROWS];
      for (uint32 row = 0; row < ROWS; ++row) {
        const float own = weigh(row);
        parts[row] = passes[row] ? own : failed_parts[row];
      }
      for (uint32 entry = 0; entry < path.n_values; ++entry) {
        const LeafValue leaf = values[path.first_value + entry];
        int32 amounts[ROWS];
        for (uint32 row = 0; row < ROWS; ++row) {
          const float amount = parts[row] * leaf.value;
          amounts[row] = int32(amount + (amount < 0 ? -0.5f : 0.5f));
        }
        add(condition.feature, leaf.output, amounts);
      }
    }
  }
};
