// Stands in for RowBins when memory is short. It copies nothing, and bins each code as it reads it
// from the table.
#pragma once

#include <algorithm>

#include "boosting.h"

class TableBins {
  // Where a slot's code is in a row, and the bin of each code.
  struct Source {
    size_t column;
    const uint8* bins;
  };

 public:
  struct Reader {
    const uint8* codes;
    size_t stride, first_column, last_prefetched;
    const Source *first, *end;

    void prefetch(uint32 row) const {
      for (size_t column = first_column; column < last_prefetched; column += LINE) {
        __builtin_prefetch(codes + row * stride + column);
      }
      __builtin_prefetch(codes + row * stride + last_prefetched);
    }
    void add(uint32 row, uint64 gradient, PackedGradient* to) const {
      const uint8* own = codes + row * stride;
      const Source* source = first;
      for (; end - source >= 4; source += 4, to += 4 * N_BINS) {
        uint8 bins[4];
        for (uint32 slot = 0; slot < 4; ++slot)
          bins[slot] = source[slot].bins[own[source[slot].column]];
        for (uint32 slot = 0; slot < 4; ++slot) (to + slot * N_BINS)[bins[slot]] += gradient;
      }
      for (; source < end; ++source, to += N_BINS)
        to[source->bins[own[source->column]]] += gradient;
    }
  };

  TableBins(const Boosting& job, int64 first, uint32)
      : job_(job), first_(first), sources_(job.n_slots) {
    for (uint32 shift = 0; shift < BIN_WIDTH; ++shift) {
      for (uint32 code = 0; code < 256; ++code)
        bins_[shift][code] = Slot{0, shift}.bin(uint8(code));
    }
  }

  void fill(const std::vector<Slot>& slots, uint32 fold) {
    first_column_ = ~size_t(0), last_column_ = 0;
    for (uint32 slot = 0; slot < job_.n_slots; ++slot) {
      const size_t column = job_.column_number(fold, slots[slot].feature);
      sources_[slot] = {column, bins_[slots[slot].shift]};
      first_column_ = smaller(first_column_, column), last_column_ = larger(last_column_, column);
    }
  }

  uint32 n_bytes() const { return job_.n_slots; }
  bool is_packed() const { return false; }
  void unpack(const PackedGradient*, PackedGradient*) const {}

  Reader reader() const {
    const size_t last = smaller(last_column_, first_column_ + MAX_PREFETCHED);
    return {codes(first_), size_t(job_.row_stride), first_column_,
            last,          sources_.data(),         sources_.data() + sources_.size()};
  }

  const uint8* first_byte(uint32 slot) const { return codes(first_) + sources_[slot].column; }

  auto left_test(BinTest test) const {
    return [test, bins = sources_[test.slot].bins](uint8 code) {
      return test.left_bins >> bins[code] & 1;
    };
  }

  // The table has no padding, so the places of rows beyond its end are zero.
  void find_leaves(const uint32* tests, uint32 fold, int64 first, TilePlaces& places) const {
    const int64 n_rows = smaller<int64>(BOOSTING_TILE, job_.n_samples - first);
    const uint8* tile = codes(first);
    const int64 stride = job_.row_stride;
    std::fill_n(places, BOOSTING_TILE, uint8(0));
    for (uint32 n_nodes = 1; n_nodes < 1u << job_.trees.depth; n_nodes *= 2) {
      uint32 columns[1 << (MAX_BOOSTED_DEPTH - 1)];
      const uint32* level = tests + n_nodes;
      for (uint32 node = 0; node < n_nodes; ++node) {
        columns[node] = job_.column_number(fold, BoostedTest{level[node]}.feature());
      }
      for (int64 row = 0; row < n_rows; ++row) {
        const uint8 place = places[row], code = tile[row * stride + columns[place]];
        places[row] = uint8(2 * place + BoostedTest{level[place]}.sends_right(code));
      }
    }
  }

 private:
  static constexpr size_t LINE = 64, MAX_PREFETCHED = 16 * LINE;  // in bytes

  const uint8* codes(int64 row) const { return job_.columns + row * job_.row_stride; }

  const Boosting& job_;
  const int64 first_;
  std::vector<Source> sources_;  // by slot
  size_t first_column_ = 0, last_column_ = 0;
  uint8 bins_[BIN_WIDTH][256];  // by shift, then code
};
