// Random draws are hashes of a key and a counter, so the order of work never changes them.
#pragma once

#include "portable.h"

constexpr uint64 GOLDEN_64 = 0x9e3779b97f4a7c15ull;
constexpr uint32 GOLDEN_32 = 0x9e3779b9u;

// The constants are SplitMix64's.
PORTABLE uint64 draw_64(uint64 key, uint64 counter) {
  uint64 bits = key + (counter + 1) * GOLDEN_64;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
  return bits ^ bits >> 31;
}

// For draws within a node, where 64-bit products would be a GPU's main cost. MurmurHash3's
// constants.
PORTABLE uint32 draw_32(uint64 key, uint32 counter) {
  uint32 bits = uint32(key) + (counter + 1) * GOLDEN_32;
  bits = (bits ^ bits >> 16) * 0x85ebca6bu + uint32(key >> 32);
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return bits ^ bits >> 16;
}

PORTABLE uint32 below(uint32 draw, uint32 bound) {
  return uint32(uint64(draw) * bound >> 32);
}

PORTABLE uint64 child_key(uint64 key, uint32 side) {
  return draw_64(key, side);
}

// A keyed permutation of 0 .. size-1 that can be read at any index, with no table.
// Three rounds scramble the enclosing power of two, and repeat until the value is in range.
// The final rotation makes every value equally likely at every index.
struct Permutation {
  uint32 size, mask, shift, rotation, rounds[3];

  PORTABLE Permutation(uint64 key, uint32 size, uint32 size_bits)
      : size(size), mask((1u << size_bits) - 1), shift(size_bits / 2 + 1) {
    uint64 more = key * GOLDEN_64;
    rounds[0] = uint32(key);
    rounds[1] = uint32(key >> 32);
    rounds[2] = uint32(more >> 16);
    rotation = below(uint32(more >> 32), size);
  }

  PORTABLE uint32 operator[](uint32 index) const {
    do {
      for (uint32 round : rounds) {
        index = (index * (round | 1) + (round >> 10)) & mask;
        index ^= index >> shift;
      }
    } while (index >= size);
    index += rotation;
    return index < size ? index : index - size;
  }
};
