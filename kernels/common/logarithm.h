// Logarithms and powers of two from plain arithmetic, since the two libraries' own differ.
#pragma once

#include "portable.h"

// Of a number from 1 up, to base 2. The series of atanh, about the nearest power of two.
template <class Real, int n_terms>
PORTABLE Real logarithm(uint32 number) {
  const uint32 exponent = bit_length(number + (number >> 1)) - 1;
  const Real power = Real(1u << exponent), ratio = (Real(number) - power) / (Real(number) + power);
  Real series = 0;
  for (int term = n_terms - 1; term >= 0; --term) {
    series = series * (ratio * ratio) + Real(2.8853900817779268 / (2 * term + 1));
  }
  return Real(exponent) + ratio * series;
}

// Two to the power of a fraction in [-1, 0].
PORTABLE float power_of_two(float fraction) {
  float series = 1;
  for (int term = 8; term; --term) series = 1 + series * (fraction * (0.6931472f / float(term)));
  return series;
}
