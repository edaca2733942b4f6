// What a leaf adds to a sample's integer sums, so that they give the trees' mean or product.
#pragma once

#include "logarithm.h"
#include "vectors.h"

// A product sums logarithms. A share of zero counts as half the least share, whose logarithm is
// made zero: the product stays finite, and a leaf adds only to the classes that it holds.
constexpr uint32 LOGARITHM_BITS = 16;

PORTABLE uint32 share_logarithm(uint32 share) {
  if (!share) return 0;
  return uint32(logarithm<float, 4>(2 * share) * float(1u << LOGARITHM_BITS) + 0.5f);
}

// Turns sums of logarithms into sums in proportion to the product, from 1 to 2^40.
PORTABLE void exponentiate(uint64* sums, uint32 n_classes) {
  uint64 top = 0;
  for (uint32 label = 0; label < n_classes; ++label) top = larger(top, sums[label]);
  for (uint32 label = 0; label < n_classes; ++label) {
    const uint64 below = top - sums[label], whole = smaller(below >> LOGARITHM_BITS, 63ull);
    const float fraction = float(below % (1u << LOGARITHM_BITS)) / float(1u << LOGARITHM_BITS);
    sums[label] = larger(uint64(power_of_two(-fraction) * 0x1p40f) >> whole, 1ull);
  }
}

// What one member's share adds to a vote. With a floor, that is its logarithm, which is then
// weighted in units of 2^-VOTE_WEIGHT_BITS, and the total must be exponentiated.
constexpr uint32 VOTE_WEIGHT_BITS = 10;

PORTABLE uint64 weighted_vote(uint64 sum, uint64 total, uint32 weight, uint32 floor) {
  const uint64 share = share_vote(sum, total);
  return floor ? uint64(share_logarithm(uint32(share) + floor)) * weight >> VOTE_WEIGHT_BITS
               : share * weight;
}

// One target's sums over leaves. A product of Gaussians weighs each by its precision.
struct Moments {
  static constexpr uint32 LOW_BITS = 30;

  uint64 weights, means;
  uint64 high_squares, low_squares;  // the second moment, which would overflow one word

  PORTABLE void add(const Forest& forest, Gaussian leaf) {
    const uint64 variance = uint64(leaf.deviation) * leaf.deviation;
    const uint64 square = uint64(leaf.mean) * leaf.mean + variance;
    uint64 weight = 1;
    if (forest.product) {
      const float floor = forest.least_variance;
      weight = larger(uint32(floor / (floor + float(variance)) * 0x1p16f + 0.5f), 1u);
    }
    weights += weight;
    means += weight * leaf.mean;
    high_squares += weight * (square >> LOW_BITS);
    low_squares += weight * (square % (1u << LOW_BITS));
  }
};
