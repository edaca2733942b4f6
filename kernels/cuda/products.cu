// Integer matrix products by dp4a and dp2a, and the standardised bytes that they read.
#include "../common/products.h"
#include "warp.cuh"

// A block works out a square tile of sums, and each thread a patch of that, in registers.
constexpr uint32 PRODUCT_THREADS = 256, PRODUCT_TILE = 64, PATCH = 4;
constexpr uint32 STAGED_COLUMNS = 64;
// The padding spreads a row's words over the banks, and keeps patches aligned.
constexpr uint32 STAGED_STRIDE = PRODUCT_TILE + 4;

// One thread's part of the next columns of a tile, as words of consecutive items. They are read
// while the block multiplies the columns before.
template <class Item>
class Staging {
 public:
  static constexpr uint32 PER_WORD = 4 / sizeof(Item), ROW_WORDS = STAGED_COLUMNS / PER_WORD;

  PORTABLE Staging(const Factor& side, int64 first_row)
      : items_(static_cast<const Item*>(side.items) + first_row * side.row_stride),
        n_rows_(uint32(smaller<int64>(side.n_rows - first_row, PRODUCT_TILE))),
        row_stride_(side.row_stride),
        column_stride_(side.column_stride),
        has_words_(column_stride_ == 1 && row_stride_ % PER_WORD == 0 && uint64(items_) % 4 == 0) {}

  PORTABLE void read(int64 first_column, int64 end_column) {
#pragma unroll
    for (uint32 turn = 0; turn < TURNS; ++turn) {
      const int64 column = first_column + word(turn) * PER_WORD;
      words_[turn] = 0;
      if (row(turn) >= n_rows_ || column >= end_column) continue;
      const Item* from = items_ + row(turn) * row_stride_ + column * column_stride_;
      if (has_words_ && column + PER_WORD <= end_column) {
        words_[turn] = __ldg(reinterpret_cast<const uint32*>(from));
        continue;
      }
#pragma unroll
      for (uint32 item = 0; item < PER_WORD; ++item) {
        constexpr uint32 BITS = 8 * sizeof(Item);
        if (column + item < end_column) {
          words_[turn] |= uint32(__ldg(from + item * column_stride_)) % (1u << BITS) << item * BITS;
        }
      }
    }
  }

  // `staged` is (ROW_WORDS, STAGED_STRIDE).
  PORTABLE void write(uint32* staged) const {
#pragma unroll
    for (uint32 turn = 0; turn < TURNS; ++turn) {
      staged[word(turn) * STAGED_STRIDE + row(turn)] = words_[turn];
    }
  }

 private:
  static constexpr uint32 TURNS = PRODUCT_TILE * ROW_WORDS / PRODUCT_THREADS;

  // Neighbouring lanes read neighbouring memory, in either order of the side: eight words of each
  // of four rows, or one word of 32 rows. Both meet every bank once when they are written.
  PORTABLE uint32 row(uint32 turn) const {
    const uint32 index = turn * PRODUCT_THREADS + threadIdx.x;
    return (column_stride_ == 1 ? index / 8 : index) % PRODUCT_TILE;
  }
  PORTABLE uint32 word(uint32 turn) const {
    const uint32 index = turn * PRODUCT_THREADS + threadIdx.x;
    return column_stride_ == 1 ? index / (8 * PRODUCT_TILE) * 8 + index % 8 : index / PRODUCT_TILE;
  }

  const Item* items_;
  uint32 n_rows_;
  int64 row_stride_, column_stride_;
  bool has_words_;
  uint32 words_[TURNS];
};

struct PatchWords {
  int32 words[PATCH];

  PORTABLE PatchWords(const uint4* staged, uint32 word, uint32 patch) {
    const uint4 four = staged[word * (STAGED_STRIDE / PATCH) + patch];
    words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w;
  }
};

// The grid is (right tiles times left tiles, stretches of `stretch` columns).
template <class Left>
PORTABLE void multiply_tile(const Product& product, int64 stretch) {
  __shared__ uint4 lefts[Staging<Left>::ROW_WORDS * STAGED_STRIDE / PATCH];
  __shared__ uint4 rights[Staging<int8>::ROW_WORDS * STAGED_STRIDE / PATCH];
  const uint32 n_left_tiles = uint32((product.left.n_rows + PRODUCT_TILE - 1) / PRODUCT_TILE);
  const int64 first_left = int64(blockIdx.x % n_left_tiles) * PRODUCT_TILE;
  const int64 first_right = int64(blockIdx.x / n_left_tiles) * PRODUCT_TILE;
  if (product.symmetric && first_right > first_left) return;
  const int64 first_column = blockIdx.y * stretch;
  const int64 end_column = smaller(first_column + stretch, product.n_columns);
  const uint32 down = threadIdx.x / (PRODUCT_TILE / PATCH),
               across = threadIdx.x % (PRODUCT_TILE / PATCH);
  Staging<Left> left(product.left, first_left);
  Staging<int8> right(product.right, first_right);
  left.read(first_column, end_column);
  right.read(first_column, end_column);
  int64 sums[PATCH][PATCH] = {};
  for (int64 column = first_column; column < end_column; column += STAGED_COLUMNS) {
    left.write(reinterpret_cast<uint32*>(lefts));
    right.write(reinterpret_cast<uint32*>(rights));
    __syncthreads();
    left.read(column + STAGED_COLUMNS, end_column);
    right.read(column + STAGED_COLUMNS, end_column);
    int32 patch[PATCH][PATCH] = {};
#pragma unroll 4
    for (uint32 word = 0; word < Staging<int8>::ROW_WORDS; ++word) {
      const PatchWords bytes(rights, word, across), first(lefts, word * sizeof(Left), down);
      const PatchWords second(lefts, word * sizeof(Left) + sizeof(Left) - 1, down);
#pragma unroll
      for (uint32 index = 0; index < PATCH * PATCH; ++index) {
        const uint32 row = index / PATCH;
        const int32 four = bytes.words[index % PATCH];
        int32& sum = patch[row][index % PATCH];
        sum = sizeof(Left) == 1
                  ? __dp4a(first.words[row], four, sum)
                  : __dp2a_hi(second.words[row], four, __dp2a_lo(first.words[row], four, sum));
      }
    }
#pragma unroll
    for (uint32 index = 0; index < PATCH * PATCH; ++index) {
      sums[index / PATCH][index % PATCH] += patch[index / PATCH][index % PATCH];
    }
    __syncthreads();
  }
  uint64* out = reinterpret_cast<uint64*>(product.sums);
  const int64 width = product.right.n_rows;
#pragma unroll
  for (uint32 index = 0; index < PATCH * PATCH; ++index) {
    const int64 row = first_left + down * PATCH + index / PATCH;
    const int64 other = first_right + across * PATCH + index % PATCH;
    if (row >= product.left.n_rows || other >= width) continue;
    const uint64 sum = uint64(sums[index / PATCH][index % PATCH]);
    atomicAdd(out + row * width + other, sum);
    if (product.symmetric && first_right < first_left) atomicAdd(out + other * width + row, sum);
  }
}

extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_bytes(const Product product, int64 stretch) {
  multiply_tile<int8>(product, stretch);
}

extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS, 2)
    multiply_wide(const Product product, int64 stretch) {
  multiply_tile<int16>(product, stretch);
}

// In place. A thread owns four columns, so it keeps their scales for all the rows that it visits.
extern "C" __global__ void standardize(uint8* codes, int64 n_rows, int64 n_columns,
                                       const ColumnScale* scales) {
  const int64 first = 4 * (int64(blockIdx.x) * blockDim.x + threadIdx.x);
  if (first >= n_columns) return;
  ColumnScale own[4];
#pragma unroll
  for (uint32 index = 0; index < 4; ++index)
    own[index] = scales[smaller(first + index, n_columns - 1)];
  for (int64 row = blockIdx.y; row < n_rows; row += gridDim.y) {
    uint8* items = codes + row * n_columns + first;
    if (n_columns % 4 == 0) {
      const uint32 word = *reinterpret_cast<uint32*>(items);
      uint32 result = 0;
#pragma unroll
      for (uint32 index = 0; index < 4; ++index) {
        result |= uint32(uint8(standardized(uint8(word >> 8 * index), own[index]))) << 8 * index;
      }
      *reinterpret_cast<uint32*>(items) = result;
      continue;
    }
#pragma unroll
    for (uint32 index = 0; index < 4; ++index) {
      if (first + index < n_columns) items[index] = uint8(standardized(items[index], own[index]));
    }
  }
}
