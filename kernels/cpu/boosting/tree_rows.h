// The rows of one run that a tree has drawn, sorted by the node that they have reached.
#pragma once

#include <algorithm>
#include <memory>

#include "boosting.h"

// With `KEEPS_GRADIENTS` it copies the drawn rows' gradients. Trees that grow in step need that,
// since those of all their rows would not stay in the cache. A run then has at most MAX_RUN_ROWS,
// so that an entry can hold its row in the low half, and the place of its gradient in the high one.
template <bool KEEPS_GRADIENTS>
class TreeRows {
 public:
  explicit TreeRows(uint32 n_rows)
      : n_rows_(n_rows),
        entries_(new uint32[n_rows + 1]),
        kept_(KEEPS_GRADIENTS ? new uint64[n_rows] : nullptr) {}

  void draw(const Gradient* gradients) {
    const PackedGradient* all = gradients_ = reinterpret_cast<const PackedGradient*>(gradients);
    uint32* entries = entries_.get();
    size_t n_drawn = 0;
    for (uint32 row = 0, end = n_rows_; row < end; ++row) {
      const bool is_drawn = all[row];
      entries[n_drawn] = row;
      n_drawn += is_drawn;
    }
    entries[n_drawn] = 0;  // it is read ahead
    spans_[1] = {0, uint32(n_drawn)};
    if constexpr (KEEPS_GRADIENTS) {
      uint64* __restrict kept = kept_.get();
      for (size_t place = 0; place < n_drawn; ++place) {
        kept[place] = all[entries[place]];
        entries[place] |= uint32(place) << 16;
      }
      gradients_ = kept;
    }
  }

  bool is_empty(uint32 node) const { return spans_[node].begin == spans_[node].end; }

  // Writes a node's histograms, by slot. `scratch` is as large as they are.
  template <class Bins>
  void build(const Bins& bins, uint32 node, PackedGradient* by_slot,
             PackedGradient* scratch) const {
    PackedGradient* const all = bins.is_packed() ? scratch : by_slot;
    std::fill_n(all, size_t(bins.n_bytes()) * N_BINS, 0);
    const auto reader = bins.reader();  // a copy, which the compiler knows that no store changes
    const uint32* entries = entries_.get();
    const PackedGradient* gradients = gradients_;
    for (uint32 index = spans_[node].begin, end = spans_[node].end; index < end; ++index) {
      const uint32 ahead = entries[smaller(index + 12, end)];
      reader.prefetch(row_of(ahead));
      __builtin_prefetch(gradients + place_of(ahead));
      reader.add(row_of(entries[index]), gradients[place_of(entries[index])], all);
    }
    bins.unpack(all, by_slot);
  }

  // Shares a node's rows between its children. `spare` has room for one more than all rows.
  template <class Bins>
  void partition(const Bins& bins, uint32 node, BinTest test, uint32* spare) {
    const Span span = spans_[node];
    uint32 middle = span.end;
    if (test.left_bins != BinTest::ALL_BINS) {
      const auto sends_left = bins.left_test(test);
      const uint8* bytes = bins.first_byte(test.slot);
      const size_t stride = bins.reader().stride;
      uint32 *entries = entries_.get(), *left = entries + span.begin, *right = spare;
      for (size_t index = span.begin; index < span.end; ++index) {
        if constexpr (KEEPS_GRADIENTS) {  // other trees have had the cache since the last level
          __builtin_prefetch(bytes +
                             row_of(entries[smaller<size_t>(index + 32, span.end)]) * stride);
        }
        const uint32 entry = entries[index], goes_left = sends_left(bytes[row_of(entry) * stride]);
        *left = *right = entry;
        left += goes_left, right += 1 - goes_left;
      }
      std::copy(spare, right, left);
      middle = uint32(left - entries);
    }
    spans_[2 * node] = {span.begin, middle}, spans_[2 * node + 1] = {middle, span.end};
  }

 private:
  static_assert(MAX_RUN_ROWS <= 1 << 16);

  struct Span {
    uint32 begin, end;  // of the entries
  };

  static uint32 row_of(uint32 entry) { return KEEPS_GRADIENTS ? entry & 0xffff : entry; }
  static uint32 place_of(uint32 entry) { return KEEPS_GRADIENTS ? entry >> 16 : entry; }

  uint32 n_rows_;
  std::unique_ptr<uint32[]> entries_;
  std::unique_ptr<uint64[]> kept_;
  const PackedGradient* gradients_ = nullptr;
  Span spans_[1 << MAX_BOOSTED_DEPTH];
};
