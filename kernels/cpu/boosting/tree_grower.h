// One thread's part in growing a boosted tree, a level at a time.
#pragma once

#include <algorithm>
#include <cstring>

#include "row_bins.h"
#include "team.h"

class TreeGrower {
 public:
  // The thread's rows: their bins for the round's slots, and their gradients for this tree.
  struct Rows {
    const RowBins& bins;
    const Gradient* gradients;
    uint32 count;
  };

  TreeGrower(const Boosting& job, Team& team, uint32 rank, uint32 n_rows)
      : job_(job),
        team_(team),
        rank_(rank),
        first_slot_(uint32(uint64(job.n_slots) * rank / team.threads.size())),
        end_slot_(uint32(uint64(job.n_slots) * (rank + 1) / team.threads.size())),
        order_(n_rows + 1),
        spare_(n_rows + 1),
        by_byte_(size_t(job.n_slots) * N_BINS) {}

  uint32 tests[1 << MAX_BOOSTED_DEPTH] = {};
  GrowingNode nodes[2 << MAX_BOOSTED_DEPTH];

  // False if the work has been stopped.
  bool grow(const Rows& rows, const Slot* slots, uint64 key) {
    uint32 n_drawn = 0;
    for (uint32 row = 0; row < rows.count; ++row) {
      order_[n_drawn] = row;
      n_drawn += !rows.gradients[row].is_zero();
    }
    spans_[1] = {0, n_drawn, 0, true};
    for (uint32 first = 1; first < 1u << job_.trees.depth; first *= 2) {
      for (uint32 node = first; node < 2 * first; ++node) {
        if (is_built(node)) build(rows, spans_[node]);
      }
      if (!team_.barrier.wait()) return false;
      merge(first);
      if (first == 1) {
        // The other threads may still be merging their slots.
        if (!team_.barrier.wait()) return false;
        const Gradient* any = histogram(spans_[1], 0);
        nodes[1] = {sum_up_to(any, MISSING_BIN), -job_.max_leaf, job_.max_leaf};
      }
      job_.symmetric ? choose_for_level(first, slots, key) : choose_for_nodes(first, slots, key);
      if (!team_.barrier.wait()) return false;
      for (uint32 node = first; node < 2 * first; ++node) split(rows, slots, key, first, node);
    }
    return team_.barrier.wait();
  }

 private:
  struct Span {
    uint32 begin, end;  // of `order_`
    uint32 place;       // of its histograms. The larger child takes over its parent's
    bool is_open;       // whether it may still be split
  };

  bool is_built(uint32 node) const {
    if (node == 1) return true;
    return spans_[node].place != spans_[node / 2].place &&
           (spans_[node].is_open || spans_[node ^ 1].is_open);
  }

  PackedGradient* words(uint32 thread, const Span& span, uint32 slot) const {
    return team_.threads[thread].histograms.data() +
           (size_t(span.place) * job_.n_slots + slot) * N_BINS;
  }
  const Gradient* histogram(const Span& span, uint32 slot) const {
    return reinterpret_cast<const Gradient*>(words(0, span, slot));
  }

  void build(const Rows& rows, const Span& span) {
    PackedGradient* const by_slot = words(rank_, span, 0);
    PackedGradient* const all = rows.bins.is_packed() ? by_byte_.data() : by_slot;
    const uint32 n_bytes = rows.bins.n_bytes(), end = span.end;
    std::fill_n(all, size_t(n_bytes) * N_BINS, 0);
    const uint32* order = order_.data();
    const uint8* all_bins = rows.bins.data();
    const size_t stride = rows.bins.stride();
    const auto* gradients = reinterpret_cast<const PackedGradient*>(rows.gradients);
    for (uint32 index = span.begin; index < end; ++index) {
      const uint32 ahead = order[smaller(index + 12, end)];
      __builtin_prefetch(all_bins + ahead * stride);
      __builtin_prefetch(all_bins + ahead * stride + stride - 1);
      __builtin_prefetch(gradients + ahead);
      const uint8* bins = all_bins + order[index] * stride;
      const uint64 gradient = gradients[order[index]];
      PackedGradient* to = all;
      uint32 n_left = n_bytes;
      for (; n_left >= 4; n_left -= 4, bins += 4, to += 4 * N_BINS) {
        const uint8 own[4] = {bins[0], bins[1], bins[2], bins[3]};
        for (uint32 slot = 0; slot < 4; ++slot) (to + slot * N_BINS)[own[slot]] += gradient;
      }
      for (; n_left; --n_left, ++bins, to += N_BINS) to[*bins] += gradient;
    }
    if (rows.bins.is_packed()) rows.bins.unpack(all, by_slot);
  }

  // For this thread's slots: adds up all threads' histograms, and subtracts for the siblings'.
  void merge(uint32 first) {
    const size_t count = size_t(end_slot_ - first_slot_) * N_BINS;
    for (uint32 node = first; node < 2 * first; ++node) {
      if (!is_built(node)) continue;
      PackedGradient* __restrict built = words(0, spans_[node], first_slot_);
      for (uint32 thread = 1; thread < team_.threads.size(); ++thread) {
        const PackedGradient* other = words(thread, spans_[node], first_slot_);
        for (size_t index = 0; index < count; ++index) built[index] += other[index];
      }
      if (node == 1) return;
      PackedGradient* sibling = words(0, spans_[node ^ 1], first_slot_);
      for (size_t index = 0; index < count; ++index) sibling[index] -= built[index];
    }
  }

  using Gains = float[2][N_BINS];  // by whether missing values go left, and the last bin to do so

  // Returns how many of the two sides it has filled in: one, if no value is missing.
  uint32 find_gains(uint32 node, uint32 slot, const SplitRules& rules, float direction,
                    Gains& gains) const {
    const PackedGradient* bins = words(0, spans_[node], slot);
    uint64 running[N_BINS], sum = 0;
#pragma GCC unroll 32
    for (uint32 bin = 0; bin < N_BINS; ++bin)
      running[bin] = sum += bin < MISSING_BIN ? bins[bin] : 0;
    const Gradient total = nodes[node].sums;
    const float parent_score = rules.score(total);
    const uint32 n_sides = bins[MISSING_BIN] ? 2 : 1;
    for (uint32 side = 0; side < n_sides; ++side) {
      const uint64 missing = side ? bins[MISSING_BIN] : 0;
      for (uint32 bin = 0; bin < N_BINS; ++bin) {
        const uint64 word = running[bin] + missing;
        const Gradient left = {uint32(word), int32(word >> 32)};
        gains[side][bin] = rules.gain(left, total - left, parent_score, direction);
      }
    }
    return n_sides;
  }

  static void offer(const Gains& gains, uint32 n_sides, uint32 slot, uint64 key, Choice& best) {
    for (uint32 side = 0; side < n_sides; ++side) {
      int32 top = 0;
      for (float gain : gains[side]) top = larger(top, int32(float_bits(gain)));
      if (top <= int32(best.bits >> 32)) continue;
      for (uint32 bin = 0; bin < MISSING_BIN - 1; ++bin) {
        best.bits = larger(best.bits, Choice::of(gains[side][bin], slot, side, bin, key).bits);
      }
    }
  }

  float direction(Slot slot) const { return job_.monotonic ? job_.monotonic[slot.feature] : 0; }

  void choose_for_nodes(uint32 first, const Slot* slots, uint64 key) {
    const SplitRules rules(job_, nodes[1].sums);
    for (uint32 node = first; node < 2 * first; ++node) {
      Choice best = {};
      for (uint32 slot = first_slot_; spans_[node].is_open && slot < end_slot_; ++slot) {
        if (!is_offered(job_, key, node, slot)) continue;
        Gains gains;
        offer(gains, find_gains(node, slot, rules, direction(slots[slot]), gains), slot, key, best);
      }
      team_.threads[rank_].choices[node - first] = best;
    }
  }

  void choose_for_level(uint32 first, const Slot* slots, uint64 key) {
    const SplitRules rules(job_, nodes[1].sums);
    Choice best = {};
    for (uint32 slot = first_slot_; slot < end_slot_; ++slot) {
      if (!is_offered(job_, key, first, slot)) continue;
      Gains totals = {}, gains;
      for (uint32 node = first; node < 2 * first; ++node) {
        if (nodes[node].sums.is_zero()) continue;
        const uint32 last_side = find_gains(node, slot, rules, direction(slots[slot]), gains) - 1;
        for (uint32 bin = 0; bin < N_BINS; ++bin) {
          totals[0][bin] += gains[0][bin];
          totals[1][bin] += gains[last_side][bin];
        }
      }
      offer(totals, 2, slot, key, best);
    }
    std::fill_n(team_.threads[rank_].choices.begin(), first, best);
  }

  void split(const Rows& rows, const Slot* slots, uint64 key, uint32 first, uint32 node) {
    Choice choice = {};
    for (const Team::Thread& thread : team_.threads) {
      choice.bits = larger(choice.bits, thread.choices[node - first].bits);
    }
    const Span span = spans_[node];
    const uint32 slot = choice.bits ? choice.slot() : 0;
    GrowingNode* children = &nodes[2 * node];
    tests[node] =
        split_node(job_, nodes[node], choice, slots[slot], key, histogram(span, slot), children)
            .bits;
    if (2 * first == 1u << job_.trees.depth) return;
    const SplitRules rules(job_, nodes[1].sums);
    const uint32 middle =
        choice.bits ? partition(rows, span, choice, key, {tests[node]}) : span.end;
    const bool left_is_smaller = children[0].sums.curvature < children[1].sums.curvature;
    for (uint32 side = 0; side < 2; ++side) {
      const bool is_open = int32(children[side].sums.curvature) / 2 >= rules.min_curvature;
      spans_[2 * node + side] = {side ? middle : span.begin, side ? span.end : middle,
                                 side == left_is_smaller ? span.place : node, is_open};
    }
  }

  uint32 partition(const Rows& rows, const Span& span, Choice choice, uint64 key,
                   BoostedTest test) {
    const uint8* bins = rows.bins.data() + rows.bins.byte_of(choice.slot());
    const uint32 missing_left = uint32(!test.sends_right(MISSING)) << MISSING_BIN;
    const uint32 left_bins =
        rows.bins.values_in(choice.slot(), ((2u << choice.bin(key)) - 1) | missing_left);
    uint32 *order = order_.data(), *left = order + span.begin, *right = spare_.data();
    const size_t stride = rows.bins.stride(), end = span.end;
    for (size_t index = span.begin; index < end; ++index) {
      const uint32 row = order[index], goes_left = left_bins >> bins[row * stride] & 1;
      *left = *right = row;
      left += goes_left, right += 1 - goes_left;
    }
    std::copy(spare_.data(), right, left);
    return uint32(left - order);
  }

  const Boosting& job_;
  Team& team_;
  const uint32 rank_, first_slot_, end_slot_;
  std::vector<uint32> order_, spare_;
  std::vector<uint64> by_byte_;  // a node's histograms, before they are unpacked
  Span spans_[1 << MAX_BOOSTED_DEPTH];
};
