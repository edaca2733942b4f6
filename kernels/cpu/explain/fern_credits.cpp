// From leaf counts to maps of credit. Outputs lie side by side, and are handled as vectors.
#include <cstdint>
#include <memory>

#include "../linear/leaf_finder.h"
#include "explain.h"

namespace {

constexpr size_t LINE_FLOATS = 16;
constexpr uint32 PREFETCHED = 12;  // windows ahead, since a map of many outputs outgrows the cache

template <uint32 LANES>
struct Vectors {
  typedef float Floats __attribute__((vector_size(4 * LANES)));
  typedef int32 Words __attribute__((vector_size(4 * LANES)));
};

class Mapper : LeafFinder {
 public:
  explicit Mapper(const FernCrediting& job)
      : LeafFinder(job.counting, FERN_BATCH, 1),
        crediting_(job),
        fern_codes_(size_t(job.first_code(1, 0))),
        storage_(FERN_BATCH * fern_codes_ * job.n_outputs + LINE_FLOATS),
        tables_(storage_.data() + -reinterpret_cast<uintptr_t>(storage_.data()) / 4 % LINE_FLOATS) {
  }

  void map(uint32 sample, uint32 channel) {
    const uint32 old_width = width_;
    load(sample);
    if (width_ != old_width) locate_windows(sample);
    const int32 end = crediting_.channel_starts[channel + 1];
    for (int32 first = crediting_.channel_starts[channel]; first < end; first += FERN_BATCH) {
      const uint32 n_ferns = smaller(FERN_BATCH, uint32(end - first));
      for (uint32 slot = 0; slot < n_ferns; ++slot) {
        const auto fern = uint32((crediting_.order + first)[slot]);
        find_leaves(fern, slot);
        for (uint32 cell = 0; cell < job_.n_cells(); ++cell) tabulate(sample, fern, cell, slot);
      }
      float* map = crediting_.map(sample, channel);
      if (job_.n_cells() == 1) {
        add_windows<1>(n_ferns, map);
      } else {
        job_.cells_down == 1 ? add_windows<2>(n_ferns, map) : add_windows<4>(n_ferns, map);
      }
    }
  }

 private:
  struct Window {
    WindowCells square;
    uint32 index;
  };

  void locate_windows(uint32 sample) {
    const FernWindows all(job_, sample);
    std::vector<FernWindow> read;
    std::vector<uint32> totals(job_.n_cells());
    for (uint32 index = 0; index < all.size(); ++index) {
      const FernWindow window = all.distinct_at(job_, index);
      if (!window.weights[0]) continue;
      read.push_back(window);
      for (uint32 corner = 0; corner < 4; ++corner) {
        totals[WindowCells::cell(job_, window, corner)] += window.weights[corner];
      }
    }
    windows_.clear();
    for (const FernWindow& window : read) {
      windows_.push_back(
          {WindowCells::of(job_, window, totals.data()), job_.window_index(window.offset)});
    }
  }

  void tabulate(uint32 sample, uint32 fern, uint32 cell, uint32 slot) {
    static constexpr ColumnScale NO_SCALES[MAX_LEAVES] = {};
    const int64 first = crediting_.first_code(fern, cell);
    const size_t n_leaves = size_t(1) << job_.depth, n_outputs = crediting_.n_outputs;
    const uint8* codes = job_.items<const uint8>(sample, 0) + first;
    const bool is_scaled = crediting_.scales;
    const ColumnScale* scales = is_scaled ? crediting_.scales + first : NO_SCALES;
    int32 kept[MAX_LEAVES], lost[MAX_LEAVES], excess[MAX_LEAVES], shares[MAX_LEAVES], total = 0;
    auto count = [&](auto scaled) {
      for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
        const auto one =
            CountedLeaf::of(codes[leaf], {scales[leaf].mean, scales[leaf].factor}, scaled);
        kept[leaf] = one.kept, lost[leaf] = one.lost, shares[leaf] = one.share;
        total += excess[leaf] = one.excess;
      }
    };
    is_scaled ? count(std::true_type()) : count(std::false_type());
    float own[MAX_LEAVES], of_lost[MAX_LEAVES];
    for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
      const auto credit = LeafCredit::of({kept[leaf], 0, excess[leaf], shares[leaf]}, total);
      own[leaf] = credit.own, of_lost[leaf] = credit.of_lost;
    }
    const int16* weights =
        crediting_.weights + sample * crediting_.weights_stride + first * int64(n_outputs);
    for_each_group([&](auto lanes, size_t output) {
      constexpr uint32 LANES = decltype(lanes)::value;
      using Floats = typename Vectors<LANES>::Floats;
      using Words = typename Vectors<LANES>::Words;
      Words widened[MAX_LEAVES], sum = {};
      for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
        const int16* row = weights + leaf * n_outputs + output;
        Words wide;
#pragma GCC unroll 8
        for (uint32 lane = 0; lane < LANES; ++lane) wide[lane] = row[lane];
        widened[leaf] = wide;
        sum += wide * lost[leaf];
      }
      float* table = table_of(output) + (slot * fern_codes_ + cell * n_leaves) * LANES;
      const auto all_lost = __builtin_convertvector(sum, Floats);
      for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
        Floats credit;
        LeafCredit{own[leaf], of_lost[leaf]}.write(__builtin_convertvector(widened[leaf], Floats),
                                                   all_lost, credit);
        __builtin_memcpy(table + leaf * LANES, &credit, sizeof credit);
      }
    });
  }

  template <uint32 CORNERS>
  void add_windows(uint32 n_ferns, float* map) const {
    const size_t n_outputs = crediting_.n_outputs, leaves_stride = leaves_stride_;
    const uint32 last = windows_.back().index;
    for_each_group([&](auto lanes, size_t output) {
      constexpr size_t LANES = decltype(lanes)::value;
      using Floats = typename Vectors<LANES>::Floats;
      const size_t cell_stride = LANES << job_.depth, slot_stride = LANES * fern_codes_;
      const float* table = table_of(output);
      const uint16* leaves = leaves_.data();
      for (const Window& window : windows_) {
        __builtin_prefetch(map + smaller(window.index + PREFETCHED, last) * n_outputs + output, 1);
        const float* tables[CORNERS];
        for (uint32 corner = 0; corner < CORNERS; ++corner) {
          tables[corner] = table + window.square.cells[corner] * cell_stride;
        }
        Floats sums[CORNERS] = {}, read;
        for (uint32 slot = 0; slot < n_ferns; ++slot) {
          const size_t offset = slot * slot_stride + leaves[slot * leaves_stride] * LANES;
#pragma GCC unroll 4
          for (uint32 corner = 0; corner < CORNERS; ++corner) {
            __builtin_memcpy(&read, tables[corner] + offset, sizeof read);
            sums[corner] += read;
          }
        }
        float* target = map + window.index * n_outputs + output;
        __builtin_memcpy(&read, target, sizeof read);
#pragma GCC unroll 4
        for (uint32 corner = 0; corner < CORNERS; ++corner) {
          read += sums[corner] * window.square.parts[corner];
        }
        __builtin_memcpy(target, &read, sizeof read);
        ++leaves;
      }
    });
  }

  float* table_of(size_t first_output) const {
    return tables_ + first_output * FERN_BATCH * fern_codes_;
  }

  // Calls work(lanes, first output) for the widest vectors that cover the outputs.
  template <class Work>
  void for_each_group(Work work) const {
    size_t output = 0;
    for (; output + 2 * OUTPUT_GROUP <= crediting_.n_outputs; output += 2 * OUTPUT_GROUP) {
      work(std::integral_constant<uint32, 2 * OUTPUT_GROUP>(), output);
    }
    if (output < crediting_.n_outputs) work(std::integral_constant<uint32, OUTPUT_GROUP>(), output);
  }

  const FernCrediting& crediting_;
  const size_t fern_codes_;
  std::vector<float> storage_;
  float* const
      tables_;  // by group of outputs, slot, cell, leaf and output. No vector spans two cache lines
  std::vector<Window> windows_;
};

}  // namespace

void credit_ferns(const FernCrediting& job, Workers& workers) {
  const LeafCounting& counting = job.counting;
  const int64 n_maps = int64(counting.n_samples) * job.n_channels;
  // A task is about a million additions of a vector, so that small calls start no thread.
  const int64 n_windows = int64(counting.height) * counting.width + 128;
  const int64 per_map = n_windows * (counting.n_ferns / job.n_channels + 1) * job.n_outputs / 2;
  const int64 step = larger<int64>(1, (1 << 20) / per_map);
  std::vector<std::unique_ptr<Mapper>> mappers(size_t(workers.n_threads()));
  workers.run((n_maps + step - 1) / step, [&](int64 task, int thread) {
    auto& mapper = mappers[size_t(thread)];
    if (!mapper) mapper = std::make_unique<Mapper>(job);
    run_tuned([&] {
      for (int64 map = task * step; map < smaller(n_maps, (task + 1) * step); ++map) {
        mapper->map(uint32(map / job.n_channels), uint32(map % job.n_channels));
      }
    });
  });
}

void spread_lines(const Spreading& job, Workers& workers) {
  const int64 step = larger<int64>(1, (1 << 18) / (job.length * job.n_lanes));
  workers.run((job.n_lines + step - 1) / step, [&](int64 task, int) {
    run_tuned([&] {
      const Spreading own = job;
      for (int64 line = task * step; line < smaller(own.n_lines, (task + 1) * step); ++line) {
        int64 lane = 0;
        for (; lane + 32 <= own.n_lanes; lane += 32) own.spread<32>(line, lane);
        for (; lane + 8 <= own.n_lanes; lane += 8) own.spread<8>(line, lane);
        for (; lane < own.n_lanes; lane += OUTPUT_GROUP) own.spread<OUTPUT_GROUP>(line, lane);
      }
    });
  });
}
