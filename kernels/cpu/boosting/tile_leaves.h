// Sends a tile of rows down a boosted tree together, a level at a time.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "../../common/boosted_trees.h"

// Rows are read in tiles of this many, to which a Boosting's stride must be padded.
constexpr uint32 BOOSTING_TILE = 256;

using TilePlaces = uint8[BOOSTING_TILE];  // each row's node, counted from the first of its level

#ifdef __x86_64__
// Picks each row's own code from among 2^BITS nodes', and its test by a shuffle.
template <uint32 BITS>
struct CodePicker {
  __attribute__((target("avx2"))) static __m256i pick(const uint8* const* columns, size_t row,
                                                      const __m256i* masks) {
    if constexpr (BITS == 0) {
      return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(columns[0] + row));
    } else {
      const __m256i low = CodePicker<BITS - 1>::pick(columns, row, masks);
      const __m256i high = CodePicker<BITS - 1>::pick(columns + (1 << (BITS - 1)), row, masks);
      return _mm256_blendv_epi8(low, high, masks[BITS - 1]);
    }
  }

  // For the nodes from `first_place` on, sets `rights` to 255 where a row in one goes right.
  __attribute__((target("avx2"))) static void test(const uint32* tests, const uint8* const* columns,
                                                   uint32 first_place, const TilePlaces& places,
                                                   TilePlaces& rights) {
    alignas(16) uint8 shifts[16] = {}, limits[16] = {};  // with top bits flipped, to compare signed
    for (uint32 node = 0; node < 1 << BITS; ++node) {
      shifts[node] = uint8((tests[node] >> 8 & 1) ^ 128), limits[node] = uint8(tests[node] ^ 128);
    }
    const __m256i all_shifts = _mm256_broadcastsi128_si256(*reinterpret_cast<__m128i*>(shifts));
    const __m256i all_limits = _mm256_broadcastsi128_si256(*reinterpret_cast<__m128i*>(limits));
    for (size_t row = 0; row < BOOSTING_TILE; row += 32) {
      const __m256i place = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(places + row));
      __m256i masks[BITS];
      for (uint32 bit = 0; bit < BITS; ++bit) masks[bit] = _mm256_slli_epi16(place, int(7 - bit));
      const __m256i code =
          _mm256_add_epi8(pick(columns, row, masks), _mm256_shuffle_epi8(all_shifts, place));
      __m256i right = _mm256_cmpgt_epi8(code, _mm256_shuffle_epi8(all_limits, place));
      auto* out = reinterpret_cast<__m256i*>(rights + row);
      if (first_place) {
        const __m256i is_own = _mm256_sub_epi8(_mm256_set1_epi8(char(first_place - 1)), place);
        right = _mm256_blendv_epi8(_mm256_loadu_si256(out), right, is_own);
      }
      _mm256_storeu_si256(out, right);
    }
  }
};

template <class Column>
bool test_level_with_avx2(const uint32* tests, uint32 n_nodes, Column column,
                          const TilePlaces& places, TilePlaces& rights) {
  if (!__builtin_cpu_supports("avx2")) return false;
  for (uint32 first = 0; first < n_nodes; first += 16) {
    const uint8* columns[16];
    for (uint32 node = 0; node < smaller(n_nodes, 16u); ++node) {
      columns[node] = column(BoostedTest{tests[first + node]}.feature());
    }
    const auto test = n_nodes == 2   ? CodePicker<1>::test
                      : n_nodes == 4 ? CodePicker<2>::test
                      : n_nodes == 8 ? CodePicker<3>::test
                                     : CodePicker<4>::test;
    test(tests + first, columns, first, places, rights);
  }
  return true;
}
#endif

template <class Column>
void test_level(const uint32* tests, uint32 n_nodes, Column column, const TilePlaces& places,
                TilePlaces& rights) {
#ifdef __x86_64__
  if (test_level_with_avx2(tests, n_nodes, column, places, rights)) return;
#endif
  for (uint32 node = 0; node < n_nodes; ++node) {
    const BoostedTest test = {tests[node]};
    const uint8* __restrict codes = column(test.feature());
    for (uint32 row = 0; row < BOOSTING_TILE; ++row) {
      const bool is_own = places[row] == uint8(node);
      rights[row] = is_own ? uint8(-test.sends_right(codes[row])) : rights[row];
    }
  }
}

// column(feature) points at the tile's codes, which must stay where they are.
template <class Column>
void find_tile_leaves(const uint32* tests, uint32 depth, Column column, TilePlaces& places) {
  for (uint8& place : places) place = 0;
  for (uint32 first = 1; first < 1u << depth; first *= 2) {
    uint32 differences = 0;
    for (uint32 node = first; node < 2 * first; ++node) differences |= tests[node] ^ tests[first];
    if (differences) {
      TilePlaces rights = {};
      test_level(tests + first, first, column, places, rights);
      for (uint32 row = 0; row < BOOSTING_TILE; ++row)
        places[row] = uint8(2 * places[row] - rights[row]);
      continue;
    }
    const BoostedTest test = {tests[first]};
    const uint8* __restrict codes = column(test.feature());
    for (uint32 row = 0; row < BOOSTING_TILE; ++row)
      places[row] = uint8(2 * places[row] + test.sends_right(codes[row]));
  }
}
