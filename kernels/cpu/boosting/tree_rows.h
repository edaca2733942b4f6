// The rows of one run that a tree has drawn, sorted by the node that they have reached.
#pragma once

#include <algorithm>
#include <memory>
#include <type_traits>

#include "boosting.h"

// A row that carries its gradient. Trees that grow in step need it, since the gradients of all
// their rows would not stay in the cache. A lone tree lists just the rows' numbers, as uint32.
struct __attribute__((packed, aligned(4))) RowWithGradient {
  uint32 row;
  uint64 gradient;
};

template <class Entry>
class TreeRows {
 public:
  explicit TreeRows(uint32 n_rows) : n_rows_(n_rows), entries_(new Entry[n_rows + 1]) {}

  // Entries that are only numbers go on reading the gradients.
  void draw(const Gradient* gradients) {
    const PackedGradient* packed = gradients_ = reinterpret_cast<const PackedGradient*>(gradients);
    Entry* entry = entries_.get();
    for (uint32 row = 0, end = n_rows_; row < end; ++row) {
      if constexpr (ARE_NUMBERS) {
        *entry = row;
      } else {
        *entry = {row, packed[row]};
      }
      entry += packed[row] != 0;
    }
    *entry = {};  // it is read ahead
    spans_[1] = {0, uint32(entry - entries_.get())};
  }

  bool is_empty(uint32 node) const { return spans_[node].begin == spans_[node].end; }

  // Writes a node's histograms, by slot. `scratch` is as large as they are.
  template <class Bins>
  void build(const Bins& bins, uint32 node, PackedGradient* by_slot, PackedGradient* scratch) const {
    PackedGradient* const all = bins.is_packed() ? scratch : by_slot;
    std::fill_n(all, size_t(bins.n_bytes()) * N_BINS, 0);
    const auto reader = bins.reader();  // a copy, which the compiler knows that no store changes
    const Entry* entries = entries_.get();
    const PackedGradient* gradients = gradients_;
    for (uint32 index = spans_[node].begin, end = spans_[node].end; index < end; ++index) {
      const uint32 ahead = row_of(entries[smaller(index + 12, end)]);
      reader.prefetch(ahead);
      if constexpr (ARE_NUMBERS) {
        __builtin_prefetch(gradients + ahead);
        reader.add(entries[index], gradients[entries[index]], all);
      } else {
        reader.add(entries[index].row, entries[index].gradient, all);
      }
    }
    bins.unpack(all, by_slot);
  }

  // Shares a node's rows between its children. `spare` has room for one more than all rows.
  template <class Bins>
  void partition(const Bins& bins, uint32 node, BinTest test, Entry* spare) {
    const Span span = spans_[node];
    uint32 middle = span.end;
    if (test.left_bins != BinTest::ALL_BINS) {
      const auto sends_left = bins.left_test(test);
      Entry *entries = entries_.get(), *left = entries + span.begin, *right = spare;
      for (size_t index = span.begin; index < span.end; ++index) {
        const Entry entry = entries[index];
        const uint32 goes_left = sends_left(row_of(entry));
        *left = entry, *right = entry;
        left += goes_left, right += 1 - goes_left;
      }
      std::copy(spare, right, left);
      middle = uint32(left - entries);
    }
    spans_[2 * node] = {span.begin, middle}, spans_[2 * node + 1] = {middle, span.end};
  }

 private:
  static constexpr bool ARE_NUMBERS = std::is_same_v<Entry, uint32>;

  struct Span {
    uint32 begin, end;  // of the entries
  };

  static uint32 row_of(uint32 entry) { return entry; }
  static uint32 row_of(const RowWithGradient& entry) { return entry.row; }

  uint32 n_rows_;
  std::unique_ptr<Entry[]> entries_;
  const PackedGradient* gradients_ = nullptr;
  Span spans_[1 << MAX_BOOSTED_DEPTH];
};
