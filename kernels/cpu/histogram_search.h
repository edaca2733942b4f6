// Finds one candidate's best threshold from a histogram of codes by class.
// It visits only the occupied codes, and clears only those, so small nodes stay cheap.
#pragma once

#include <vector>

#include "direct_search.h"

class HistogramSearch {
 public:
  explicit HistogramSearch(uint32 n_classes)
      : counts_(N_CODES * padded(n_classes)), left_(padded(n_classes)), all_(padded(n_classes)) {}

  void start(const NodeValues& node) {
    for (uint32 slot = 0; slot < padded(node.n_runs); ++slot) {
      all_[slot] = slot < node.n_runs ? int32(node.runs[slot].n_rows) : 0;
    }
  }

  template <class Count>
  Split best(const NodeValues& node, uint32 lane, uint32 candidate, uint32 min_rows) {
    if (node.n_runs <= 2) return search<Count, 2>(node, lane, candidate, min_rows);
    if (node.n_runs <= 4) return search<Count, 4>(node, lane, candidate, min_rows);
    return search<Count, 0>(node, lane, candidate, min_rows);
  }

 private:
  static uint32 padded(uint32 n_classes) { return (n_classes + 7) & ~7u; }

  // A slot is a class that is present in the node. Few slots are unrolled; 0 means any number.
  template <class Count, uint32 fixed_slots>
  Split search(const NodeValues& node, uint32 lane, uint32 candidate, uint32 min_rows) {
    const uint32 n_slots = fixed_slots ? fixed_slots : padded(node.n_runs);
    count(node, lane, n_slots);
    const bool has_missing = seen_[MISSING];
    uint8 codes[N_CODES];
    const uint32 n_codes = take_occupied(codes) - has_missing;
    int32* missing = &counts_[MISSING * n_slots];

    Split best = Split::none();
    for (int32 missing_left = has_missing; missing_left >= 0; --missing_left) {
      int32 few_left[fixed_slots + 1];
      int32* __restrict left = fixed_slots ? few_left : left_.data();
      const int32* __restrict all = all_.data();
      // The sweep with missing values on the left comes first, and takes them out of the counts.
      for (uint32 slot = 0; slot < n_slots; ++slot) left[slot] = missing[slot], missing[slot] = 0;
      const int32 kept = -missing_left;  // the last sweep clears
      Count rows[N_CODES], squares[N_CODES], cross[N_CODES];
      for (uint32 index = 0; index < n_codes; ++index) {
        int32* __restrict counts = &counts_[codes[index] * n_slots];
        Tally<Count> tally;
        for (uint32 slot = 0; slot < n_slots; ++slot) {
          left[slot] += counts[slot];
          counts[slot] &= kept;
          tally.add_class(left[slot], all[slot]);
        }
        rows[index] = tally.rows, squares[index] = tally.squares, cross[index] = tally.cross;
      }
      for (uint32 index = 0; index < n_codes; ++index) {
        uint32 cost = gini_cost<Count>({rows[index], squares[index], cross[index]},
                                       Count(node.n_rows), Count(node.squares), min_rows);
        best.keep_better(Split::of(cost, candidate, codes[index], uint32(missing_left)));
      }
    }
    return best;
  }

  void count(const NodeValues& node, uint32 lane, uint32 n_slots) {
    const uint8* value = reinterpret_cast<const uint8*>(node.values) + lane;
    for (uint32 slot = 0; slot < node.n_runs; ++slot) {
      int32* counts = &counts_[slot];
      for (uint32 left = node.runs[slot].n_rows; left; --left, value += LANES) {
        const uint32 code = *value;
        ++counts[code * n_slots];
        seen_[code] = 1;
      }
    }
  }

  // Lists the codes seen, in order, and forgets them.
  uint32 take_occupied(uint8* codes) {
    uint32 n_codes = 0;
    for (uint32 base = 0; base < N_CODES; base += 64) {
      uint64 occupied = 0;
      for (uint32 shift = 0; shift < 64; shift += 8) {
        uint64 flags;
        __builtin_memcpy(&flags, seen_ + base + shift, 8);
        occupied |= flags * 0x0102040810204080ull >> 56 << shift;  // eight bytes to eight bits
      }
      for (; occupied; occupied &= occupied - 1) {
        codes[n_codes++] = uint8(base + uint32(__builtin_ctzll(occupied)));
      }
    }
    __builtin_memset(seen_, 0, N_CODES);
    return n_codes;
  }

  std::vector<int32> counts_, left_, all_;
  uint8 seen_[N_CODES] = {};
};
