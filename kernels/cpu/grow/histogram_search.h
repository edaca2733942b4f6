// Finds one candidate's best threshold from a histogram of codes by class, and of sums by target.
// It visits only the occupied codes, and clears only those, so small nodes stay cheap.
#pragma once

#include <utility>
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

  template <uint32 criteria, class Count>
  Split best(const NodeValues& node, const Scorer<criteria, Count>& scorer, uint32 lane,
             uint32 candidate) {
    if constexpr (criteria == SQUARED_ERROR) {
      return search<1>(node, scorer, lane, candidate);
    } else {
      if (node.n_runs <= 2) return search<2>(node, scorer, lane, candidate);
      if (criteria == GINI && node.n_runs <= 4) return search<4>(node, scorer, lane, candidate);
      return search<0>(node, scorer, lane, candidate);
    }
  }

 private:
  static uint32 padded(uint32 n_classes) { return (n_classes + 7) & ~7u; }

  struct Occupied {
    uint8 codes[N_CODES];
    uint32 n_codes;  // of those that are not missing
    bool has_missing;
  };

  // A slot is a class that is present in the node. Few slots are unrolled; 0 means any number.
  template <uint32 fixed_slots, uint32 criteria, class Count>
  Split search(const NodeValues& node, const Scorer<criteria, Count> scorer, uint32 lane,
               uint32 candidate) {
    const uint32 n_slots = fixed_slots ? fixed_slots : padded(node.n_runs);
    count<bool(criteria & SQUARED_ERROR)>(node, lane, n_slots);
    Occupied occupied;
    occupied.has_missing = seen_[MISSING];
    const uint32 n_codes = occupied.n_codes = take_occupied(occupied.codes) - occupied.has_missing;
    int32* missing = &counts_[MISSING * n_slots];

    Count rows[2][N_CODES], terms[2][N_CODES], cross[2][N_CODES];  // by the missing values' side
    for (int32 side = occupied.has_missing; side >= 0; --side) {
      int32 few_left[fixed_slots + 1];
      int32* __restrict left = fixed_slots ? few_left : left_.data();
      const int32* __restrict all = all_.data();
      // The sweep with missing values on the left comes first, and takes them out of the counts.
      for (uint32 slot = 0; slot < n_slots; ++slot) left[slot] = missing[slot], missing[slot] = 0;
      const int32 kept = -side;  // the last sweep clears
      for (uint32 index = 0; index < n_codes; ++index) {
        int32* __restrict counts = &counts_[occupied.codes[index] * n_slots];
        Tally<Count> tally;
        for (uint32 slot = 0; slot < n_slots; ++slot) {
          left[slot] += counts[slot];
          counts[slot] &= kept;
          scorer.add_class(tally, left[slot], all[slot]);
        }
        rows[side][index] = tally.rows;
        if (scorer.HAS_CLASSES) terms[side][index] = tally.terms, cross[side][index] = tally.cross;
      }
    }
    float separations[2][N_CODES];
    if (scorer.HAS_TARGETS) separate(node, scorer, lane, occupied, rows, separations);

    Split best = Split::none();
    for (uint32 side = 0; side <= occupied.has_missing; ++side) {
      for (uint32 index = 0; index < n_codes; ++index) {
        Tally<Count> left = {rows[side][index], 0, 0};
        if (scorer.HAS_CLASSES) left.terms = terms[side][index], left.cross = cross[side][index];
        const uint32 cost = scorer.cost(left, scorer.HAS_TARGETS ? separations[side][index] : 0);
        best.keep_better(Split::of(cost, candidate, occupied.codes[index], side));
      }
    }
    return best;
  }

  // The first target is summed in the same pass.
  template <bool has_targets>
  void count(const NodeValues& node, uint32 lane, uint32 n_slots) {
    const uint8* value = reinterpret_cast<const uint8*>(node.values) + lane;
    const uint16* step = has_targets ? node.steps->of(0) : nullptr;
    for (uint32 slot = 0; slot < node.n_runs; ++slot) {
      int32* counts = &counts_[slot];
      for (uint32 left = node.runs[slot].n_rows; left; --left, value += N_LANES) {
        const uint32 code = *value;
        ++counts[code * n_slots];
        if (has_targets) sums_[code] += *step++;
        seen_[code] = 1;
      }
    }
  }

  template <uint32 criteria, class Count>
  void separate(const NodeValues& node, const Scorer<criteria, Count>& scorer, uint32 lane,
                const Occupied& occupied, const Count (*rows)[N_CODES],
                float (*separations)[N_CODES]) {
    const uint8* values = reinterpret_cast<const uint8*>(node.values) + lane;
    for (uint32 target = 0; target < node.n_targets; ++target) {
      const uint16* steps = node.steps->of(target);
      for (size_t row = 0; target && row < node.n_rows; ++row) {
        sums_[values[row * N_LANES]] += steps[row];
      }
      Count left[N_CODES], running = 0;
      for (uint32 index = 0; index < occupied.n_codes; ++index) {
        left[index] = running += Count(std::exchange(sums_[occupied.codes[index]], 0));
      }
      const Count missing = Count(std::exchange(sums_[MISSING], 0));
      const Centre<Count> centre = node.steps->centre<Count>(target);
      for (uint32 side = 0; side <= occupied.has_missing; ++side) {
        const Count extra = side ? missing : 0;
        for (uint32 index = 0; index < occupied.n_codes; ++index) {
          const float own = scorer.separation(left[index] + extra, rows[side][index], centre);
          separations[side][index] = target ? separations[side][index] + own : own;
        }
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
  int64 sums_[N_CODES] = {};
  uint8 seen_[N_CODES] = {};
};
