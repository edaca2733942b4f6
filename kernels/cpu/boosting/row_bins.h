// A run of rows for one round: a byte for each slot's bin, or for several two-valued slots'.
//
// One-hot columns are many, and a joint histogram of five costs a row no more than one of them.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "boosting.h"

class RowBins {
 public:
  struct Reader {
    const uint8* all_bins;  // by row, then byte
    size_t stride;
    uint32 n_bytes;

    void prefetch(uint32 row) const {
      __builtin_prefetch(all_bins + row * stride);
      __builtin_prefetch(all_bins + row * stride + stride - 1);
    }
    // Adds the row's gradient to a histogram for each byte.
    void add(uint32 row, uint64 gradient, PackedGradient* to) const {
      const uint8* bins = all_bins + row * stride;
      uint32 n_left = n_bytes;
      for (; n_left >= 4; n_left -= 4, bins += 4, to += 4 * N_BINS) {
        const uint8 own[4] = {bins[0], bins[1], bins[2], bins[3]};
        for (uint32 slot = 0; slot < 4; ++slot) (to + slot * N_BINS)[own[slot]] += gradient;
      }
      for (; n_left; --n_left, ++bins, to += N_BINS) to[*bins] += gradient;
    }
  };

  RowBins(const Boosting& job, int64 first, uint32 n_rows)
      : job_(job),
        first_(first),
        n_rows_(n_rows),
        features_(size_t(job.fold_columns ? job.trees.n_folds : 1) * job.n_features),
        places_(job.n_slots),
        bins_(new uint8[n_rows * padded(job.n_slots)]) {}

  void fill(const std::vector<Slot>& slots, uint32 fold) {
    fold_ = job_.fold_columns ? fold : 0;
    arrange(slots);
    for (uint32 first = 0; first < n_rows_; first += BOOSTING_TILE) {
      for (uint32 group = 0; group < n_bytes(); group += GROUP) {
        uint8 by_byte[GROUP][BOOSTING_TILE], by_row[BOOSTING_TILE][GROUP];
        for (uint32 index = 0; index < GROUP; ++index) {
          fill_tile(slots, group + index, first, by_byte[index]);
        }
        for (uint32 row = 0; row < BOOSTING_TILE; ++row) {
          for (uint32 index = 0; index < GROUP; ++index) by_row[row][index] = by_byte[index][row];
        }
        const size_t step = stride();
        uint8* out = bins_.get() + first * step + group;
#pragma GCC unroll 8
        for (uint32 row = 0; row < BOOSTING_TILE; ++row)
          std::memcpy(out + row * step, by_row[row], GROUP);
      }
    }
  }

  uint32 n_bytes() const { return uint32(plain_.size() + (binary_.size() + PACKED - 1) / PACKED); }
  bool is_packed() const { return !binary_.empty(); }  // if not, each byte is that slot's
  Reader reader() const { return {bins_.get(), stride(), n_bytes()}; }

  // The first row's byte for a slot. The others follow at the reader's stride.
  const uint8* first_byte(uint32 slot) const { return bins_.get() + places_[slot].byte; }

  // A function of that byte, which is 1 if the test sends its row left, and else 0.
  auto left_test(BinTest test) const {
    return
        [values = values_in(test.slot, test.left_bins)](uint8 byte) { return values >> byte & 1; };
  }

  // Sends the tile of rows from `first` on down a finished tree.
  void find_leaves(const uint32* tests, uint32 fold, int64 first, TilePlaces& places) const {
    auto column = [&](uint32 feature) { return job_.column(fold, feature) + first; };
    find_tile_leaves(tests, job_.trees.depth, column, places);
  }

  // From a histogram for each byte to one for each slot, if those differ.
  void unpack(const PackedGradient* by_byte, PackedGradient* by_slot) const {
    if (!is_packed()) return;
    for (uint32 slot : plain_) {
      std::copy_n(by_byte, N_BINS, by_slot + size_t(slot) * N_BINS);
      by_byte += N_BINS;
    }
    for (size_t first = 0; first < binary_.size(); first += PACKED, by_byte += N_BINS) {
      uint64 sums[N_BINS], highs[PACKED] = {};
      std::copy_n(by_byte, N_BINS, sums);
#pragma GCC unroll 5
      for (uint32 bit = PACKED; bit--;) {
        for (uint32 value = 0; value < 1u << bit; ++value) {
          highs[bit] += sums[value + (1u << bit)];
          sums[value] += sums[value + (1u << bit)];
        }
      }
      for (size_t index = first; index < smaller(first + PACKED, binary_.size()); ++index) {
        const Place place = places_[binary_[index]];
        PackedGradient* own = by_slot + size_t(binary_[index]) * N_BINS;
        std::fill_n(own, N_BINS, 0);
        own[place.high_bin] = highs[index - first];
        own[place.low_bin] += sums[0] - highs[index - first];
      }
    }
  }

 private:
  static constexpr uint32 GROUP = 8;   // bytes, which are turned from columns to rows in registers
  static constexpr uint32 PACKED = 5;  // slots in a byte
  static_assert(1 << PACKED == N_BINS);

  struct Feature {
    bool is_known, has_two_codes;
    uint8 low, high;
  };
  struct Place {
    uint32 byte;
    uint8 bit, low_bin, high_bin;  // the bit is zero if the slot has the byte to itself
  };

  static size_t padded(size_t n_bytes) { return (n_bytes + GROUP - 1) / GROUP * GROUP; }
  size_t stride() const { return padded(n_bytes()); }
  const uint8* column(uint32 feature) const { return job_.column(fold_, feature) + first_; }
  size_t number(uint32 feature) const { return size_t(fold_) * job_.n_features + feature; }

  // From a mask of a slot's bins to a mask of its byte's values.
  uint32 values_in(uint32 slot, uint32 bins) const {
    const Place place = places_[slot];
    if (!place.bit) return bins;
    uint32 values = 0;
    for (uint32 value = 0; value < N_BINS; ++value) {
      values |= (bins >> (value & place.bit ? place.high_bin : place.low_bin) & 1) << value;
    }
    return values;
  }

  // The padding has no weight, so its codes do not count.
  Feature inspect(uint32 feature) const {
    const uint8* codes = column(feature);
    const int64 n_rows = smaller<int64>(n_rows_, job_.n_samples - first_);
    uint8 low = 255, high = 0;
    for (int64 first = 0; first < n_rows; first += BOOSTING_TILE) {
      const int64 end = smaller(first + BOOSTING_TILE, n_rows);
      const uint8 old_low = low, old_high = high;
      for (int64 row = first; row < end; ++row) {
        low = smaller(low, codes[row]), high = larger(high, codes[row]);
      }
      auto is_between = [=](uint8 code) { return uint8((code > low) & (code < high)); };
      uint8 has_third = is_between(old_low) | is_between(old_high);
      for (int64 row = first; row < end; ++row) has_third |= is_between(codes[row]);
      if (has_third) return {true, false, low, high};
    }
    return {true, true, low, high};
  }

  void arrange(const std::vector<Slot>& slots) {
    plain_.clear(), binary_.clear();
    for (uint32 slot = 0; slot < job_.n_slots; ++slot) {
      Feature& feature = features_[number(slots[slot].feature)];
      if (!feature.is_known) feature = inspect(slots[slot].feature);
      places_[slot] = {uint32(plain_.size()), 0, slots[slot].bin(feature.low),
                       slots[slot].bin(feature.high)};
      (feature.has_two_codes ? binary_ : plain_).push_back(slot);
    }
    for (uint32 index = 0; index < binary_.size(); ++index) {
      places_[binary_[index]].byte = uint32(plain_.size()) + index / PACKED;
      places_[binary_[index]].bit = uint8(1 << index % PACKED);
    }
  }

  void fill_tile(const std::vector<Slot>& slots, uint32 byte, uint32 first,
                 uint8 (&values)[BOOSTING_TILE]) const {
    if (byte < plain_.size()) {
      const Slot slot = slots[plain_[byte]];
      const uint8* __restrict codes = column(slot.feature) + first;
      for (uint32 row = 0; row < BOOSTING_TILE; ++row) values[row] = slot.bin(codes[row]);
      return;
    }
    using Bytes = uint8 __attribute__((vector_size(16), aligned(1), may_alias));
    Bytes joint[BOOSTING_TILE / sizeof(Bytes)] = {};
    const size_t begin = (byte - plain_.size()) * PACKED;
    for (size_t index = begin; index < smaller(begin + PACKED, binary_.size()); ++index) {
      const uint32 feature = slots[binary_[index]].feature;
      const auto* codes = reinterpret_cast<const Bytes*>(column(feature) + first);
      const uint8 high = features_[number(feature)].high, bit = places_[binary_[index]].bit;
      for (Bytes& some : joint) some |= Bytes(*codes++ == high) & bit;
    }
    std::memcpy(values, joint, BOOSTING_TILE);
  }

  const Boosting& job_;
  const int64 first_;
  const uint32 n_rows_;
  uint32 fold_ = 0;                     // whose columns are read
  std::vector<Feature> features_;       // by that fold, then by feature
  std::vector<Place> places_;           // by slot
  std::vector<uint32> plain_, binary_;  // the slots of many codes, and those of two
  std::unique_ptr<uint8[]> bins_;
};
