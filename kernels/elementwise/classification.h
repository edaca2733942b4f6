// From scores to class vectors, and the loss by which a vote or a temperature is fitted.
#pragma once

#include "../common/combining.h"
#include "elementwise.h"

// Turns logarithms to base 2 into sums in proportion to their powers. The grid is (1, samples).
struct ExponentiateScores {
  const double* scores;  // (n_samples, n_classes)
  uint64* sums;
  double factor;
  uint32 n_classes;

  PORTABLE void operator()(int64, int64 sample) const {
    constexpr double MAX_SCORE = 1 << 20;
    for (int64 index = sample * n_classes; index < (sample + 1) * n_classes; ++index) {
      const double score = clipped(scores[index] * factor, -MAX_SCORE, MAX_SCORE);
      sums[index] = uint64((score + MAX_SCORE) * (1 << LOGARITHM_BITS));
    }
    exponentiate(sums + sample * n_classes, n_classes);
  }
};
ELEMENTWISE(exponentiate_scores, ExponentiateScores)

// The logarithms, to base 2, of each class's share plus a floor. The grid is (1, samples).
struct ShareLogarithms {
  Matrix<const uint64> sums;  // (n_samples, n_classes), with each sample's side by side
  double* logarithms;
  double floor;
  uint32 n_classes;

  PORTABLE void operator()(int64, int64 sample) const {
    const double total = double(vector_total(&sums(sample, 0), n_classes));
    for (uint32 label = 0; label < n_classes; ++label) {
      const double share = double(sums(sample, label)) / total;
      logarithms[sample * n_classes + label] = precise_logarithm(share + floor);
    }
  }
};
ELEMENTWISE(share_logarithms, ShareLogarithms)

// The log loss, in bits, of the product of the members' probabilities, each raised to its exponent;
// and its slope in each exponent. The grid is (1, chunks of `chunk_rows` samples).
struct ProductLoss {
  const double* logarithms;  // (n_members, n_samples, n_classes), to base 2
  const double* exponents;
  const uint16* labels;
  const double* weights;
  double* powers;  // (n_samples, n_classes): working memory
  double* sums;    // (chunks, 1 + n_members): the loss, and then its slopes
  double doubt;    // the share of each label that is spread over all classes
  int64 n_samples, chunk_rows;
  uint32 n_members, n_classes;

  PORTABLE void operator()(int64, int64 chunk) const {
    const int64 end = smaller((chunk + 1) * chunk_rows, n_samples);
    double* out = sums + chunk * (1 + n_members);
    for (uint32 index = 0; index <= n_members; ++index) out[index] = 0;
    for (int64 sample = chunk * chunk_rows; sample < end; ++sample) add(sample, out);
  }

  PORTABLE const double* row(uint32 member, int64 sample) const {
    return logarithms + (member * n_samples + sample) * n_classes;
  }

  PORTABLE void add(int64 sample, double* out) const {
    double* own = powers + sample * n_classes;
    double top = -0x1p1000, total = 0;
    for (uint32 label = 0; label < n_classes; ++label) {
      double score = 0;
      for (uint32 member = 0; member < n_members; ++member) {
        score += exponents[member] * row(member, sample)[label];
      }
      own[label] = score, top = larger(top, score);
    }
    for (uint32 label = 0; label < n_classes; ++label) {
      own[label] = precise_power_of_two(own[label] - top);
    }
    for (uint32 label = 0; label < n_classes; ++label) total += own[label];
    double loss = top + precise_logarithm(total);
    const double inverse = 1 / total, spread = doubt / n_classes;
    for (uint32 member = 0; member < n_members; ++member) {
      const double* given = row(member, sample);
      double expected = 0, sum = 0;
      for (uint32 label = 0; label < n_classes; ++label) {
        expected += own[label] * given[label], sum += given[label];
      }
      const double wanted = (1 - doubt) * given[labels[sample]] + spread * sum;
      loss -= exponents[member] * wanted;
      out[1 + member] += (expected * inverse - wanted) * weights[sample];
    }
    out[0] += loss * weights[sample];
  }
};
ELEMENTWISE(product_loss, ProductLoss)

// Adds up the weights of the samples whose first likeliest class is wrong. The grid is (1,
// samples).
struct WeighMistakes {
  const uint64* sums;  // (n_samples, n_classes)
  const uint16* labels;
  const uint64* weights;  // null for ones
  uint64* total;
  uint32 n_classes;

  PORTABLE void operator()(int64, int64 sample) const {
    const uint64* own = sums + sample * n_classes;
    uint32 top = 0;
    for (uint32 label = 1; label < n_classes; ++label) top = own[label] > own[top] ? label : top;
    if (top != labels[sample]) scatter_add(total, weights ? weights[sample] : uint64(1));
  }
};
SCATTERING(weigh_mistakes, WeighMistakes)
