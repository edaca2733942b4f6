// Summarises the windows of int16 planes, and makes the planes of differences and of spectra that
// are summarised too. Saved models depend on every step.
#pragma once

#include "signals.h"

constexpr int32 N_PLAIN_STATISTICS = 4, N_QUARTILES = 3;
constexpr int32 MAX_RANKED_VALUES = 512;         // of a longer window, the quartiles skip some
constexpr int32 LOW_CODE = 31, HIGH_CODE = 223;  // these leave room for values beyond those seen

// A strided view of shape (n_samples, n_planes, n_down, n_across, height, width). Strides count
// items, and the last is 1.
struct PlaneWindows {
  const int16* items;
  int64 sample_stride, plane_stride, down_stride, across_stride, line_stride;
  int32 n_planes, n_down, n_across, height, width;

  // Windows are numbered by plane, then down, and then across.
  PORTABLE const int16* corner(int64 sample, int32 number) const {
    const int32 across = number % n_across, down = number / n_across % n_down;
    return items + sample * sample_stride + number / n_across / n_down * plane_stride +
           down * down_stride + across * across_stride;
  }
};

// Each window's last value less its first. The grid is (lines of windows, n_across).
struct DifferenceWindows {
  PlaneWindows windows;
  int16* differences;

  PORTABLE void operator()(int64 row, int64 across) const {
    const Line line(row, windows.n_planes, windows.n_down);
    const int16* first = windows.items + line.sample * windows.sample_stride +
                         line.plane * windows.plane_stride + line.down * windows.down_stride +
                         across;
    const int32 last = first[(windows.height - 1) * windows.line_stride + windows.width - 1];
    differences[row * windows.n_across + across] =
        int16(clipped(last - *first, -TOP_VALUE, TOP_VALUE));
  }
};
ELEMENTWISE(difference_windows, DifferenceWindows)

// The root of each frequency's amplitude, from its mean power over a sequence's windows, which are
// at most 1,024 long. The grid is (samples times planes, n_frequencies).
struct MeasureSpectra {
  PlaneWindows windows;
  const int16* waves;  // (n_frequencies, 2, width): cosines and sines, of a size below 128
  int16* spectra;
  int64 n_frequencies;
  float gain;

  PORTABLE void operator()(int64 row, int64 frequency) const {
    const int32 width = windows.width, first = int32(row % windows.n_planes) * windows.n_across;
    const int16 *cosines = waves + 2 * frequency * width, *sines = cosines + width;
    float power = 0;
    for (int32 number = 0; number < windows.n_across; ++number) {
      const int16* values = windows.corner(row / windows.n_planes, first + number);
      int32 real = 0, imaginary = 0;
      for (int32 place = 0; place < width; ++place) {
        const int16 value = int16(values[place] - TOP_VALUE / 2);
        real += value * cosines[place];
        imaginary += value * sines[place];
      }
      power += float(real) * float(real) + float(imaginary) * float(imaginary);
    }
    const float root = square_root(square_root(power / float(windows.n_across))) * gain;
    spectra[row * n_frequencies + frequency] = int16(smaller(root, float(TOP_VALUE)));
  }
};
ELEMENTWISE(measure_spectra, MeasureSpectra)

#ifndef __CUDACC__
// A window whose lines are too short for a CPU's compiler to vectorise well. It is read in strips
// of LANES columns, of which the last overlaps its neighbour.
class NarrowWindow {
 public:
  // At such a size, no sum overflows.
  static bool suits(const PlaneWindows& windows) {
    return windows.width >= LANES && windows.width < 8 * LANES && windows.height <= 1 << 10;
  }

  NarrowWindow(const PlaneWindows& windows, const int16* values)
      : windows_(windows), values_(values) {}

  // The first statistics of SummarizeWindows.
  void write_plain(int16* out) const {
    const int32 count = windows_.height * windows_.width;
    Shorts least = Shorts{} + *values_, most = least;
    const int32 mean = sum<Words>([&](Shorts own) {
                         least = own < least ? own : least, most = own > most ? own : most;
                         return own;
                       }) /
                       count;
    const Shorts means = Shorts{} + int16(mean);
    const uint32 gaps = uint32(sum<UnsignedWords>([&](Shorts own) {
      return Shorts(Gaps(own > means ? own : means) - Gaps(own < means ? own : means));
    }));
    int16 low = least[0], high = most[0];
    for (int32 lane = 1; lane < LANES; ++lane) {
      low = smaller<int16>(low, least[lane]), high = larger<int16>(high, most[lane]);
    }
    out[0] = int16(mean), out[1] = int16(gaps / uint32(count)), out[2] = low, out[3] = high;
  }

 private:
  static constexpr int32 LANES = 8;
  using Shorts = int16 __attribute__((vector_size(2 * LANES)));
  using Gaps = uint16 __attribute__((vector_size(2 * LANES)));
  using Words = int32 __attribute__((vector_size(2 * LANES)));
  using UnsignedWords = uint32 __attribute__((vector_size(2 * LANES)));

  // The sum of a term of each value. The terms have a sign if the `Sums` do.
  template <class Sums, class Term>
  int32 sum(Term term) const {
    Sums sums = {};
    for (int32 first = 0; first < windows_.width; first += LANES) {
      const int32 start = smaller(first, windows_.width - LANES);
      const Shorts are_new = Shorts{0, 1, 2, 3, 4, 5, 6, 7} >= int16(first - start);
      for (int32 line = 0; line < windows_.height; ++line) {
        Shorts own;
        __builtin_memcpy(&own, values_ + line * windows_.line_stride + start, sizeof own);
        const UnsignedWords pairs = UnsignedWords(term(own) & are_new);
        sums += (Sums(pairs) >> 16) + (Sums(pairs << 16) >> 16);
      }
    }
    return int32(sums[0] + sums[1] + sums[2] + sums[3]);
  }

  const PlaneWindows& windows_;
  const int16* values_;
};
#endif

// Writes each window's mean, mean deviation, least and greatest value. With more statistics, there
// follow its lower quartile less the mean, its median, and its upper quartile less the mean. The
// grid is (samples, windows).
struct SummarizeWindows {
  PlaneWindows windows;
  Matrix<int16> summaries;  // (n_samples, windows times n_statistics)
  int32 n_statistics;

  PORTABLE void operator()(int64 sample, int64 number) const {
    const int16* values = windows.corner(sample, int32(number));
    int16* out = &summaries(sample, number * n_statistics);
    write_plain(values, out);
    if (n_statistics == N_PLAIN_STATISTICS) return;
    const int32 mean = out[0], least = out[2], most = out[3];
    int16* quartiles = out + N_PLAIN_STATISTICS;
    if (windows.width <= MAX_RANKED_VALUES) {
      find_quartiles(values, 1, least, most, quartiles);
    } else {  // an odd step reads both phases of a signal that alternates
      find_quartiles(values, windows.width / MAX_RANKED_VALUES | 1, least, most, quartiles);
    }
    quartiles[0] = int16(quartiles[0] - mean);
    quartiles[2] = int16(quartiles[2] - mean);
  }

  PORTABLE void write_plain(const int16* values, int16* out) const {
#ifndef __CUDACC__
    if (NarrowWindow::suits(windows)) return NarrowWindow{windows, values}.write_plain(out);
#endif
    int16 least = *values, most = *values;
    const int32 mean = average(values, [&](int16 value) {
      least = smaller(least, value);
      most = larger(most, value);
      return int32(value);
    });
    out[0] = int16(mean);
    out[1] =
        int16(average(values, [&](int16 value) { return larger(value - mean, mean - value); }));
    out[2] = least;
    out[3] = most;
  }

  template <class Term>
  PORTABLE int32 average(const int16* values, Term term) const {
    constexpr int32 RUN = 1 << 15;  // whose sum fits 32 bits
    int64 total = 0;
    for (int32 line = 0; line < windows.height; ++line, values += windows.line_stride) {
      for (int32 first = 0; first < windows.width; first += RUN) {
        const int32 end = smaller(windows.width, first + RUN);
        int32 sum = 0;
        for (int32 place = first; place < end; ++place) sum += term(values[place]);
        total += sum;
      }
    }
    return int32(total / (int64(windows.height) * windows.width));
  }

  // Builds the three bit by bit, as the greatest values with few enough others below them.
  PORTABLE void find_quartiles(const int16* values, int32 step, int32 least, int32 most,
                               int16* quartiles) const {
    const int32 count = (windows.width + step - 1) / step;
    int32 found[N_QUARTILES] = {least, least, least};
    for (int32 bit = 1 << bit_length(uint32(most - least)) >> 1; bit; bit >>= 1) {
      int16 tried[N_QUARTILES], n_below[N_QUARTILES] = {};
      for (int32 one = 0; one < N_QUARTILES; ++one) {
        tried[one] = int16(smaller(found[one] + bit, most + 1));
      }
      for (int32 place = 0; place < count; ++place) {
        for (int32 one = 0; one < N_QUARTILES; ++one) {
          n_below[one] = int16(n_below[one] + (values[place * step] < tried[one]));
        }
      }
      for (int32 one = 0; one < N_QUARTILES; ++one) {
        if (n_below[one] <= count * (one + 1) / 4) found[one] += bit;
      }
    }
    for (int32 one = 0; one < N_QUARTILES; ++one) quartiles[one] = int16(found[one]);
  }
};
ELEMENTWISE(summarize_windows, SummarizeWindows)

// Turns summaries into byte codes, evenly over each column's range. The grid is that of `codes`.
struct CodeSummaries {
  Matrix<int16> summaries;
  const int16 *lows, *highs;
  Matrix<uint8> codes;

  PORTABLE void operator()(int64 sample, int64 column) const {
    const int32 low = lows[column], span = larger(highs[column] - low, 1);
    const int32 steps = (summaries(sample, column) - low) * (HIGH_CODE - LOW_CODE);
    codes(sample, column) = uint8(clipped(LOW_CODE + steps / span, 0, int32(TOP_CODE)));
  }
};
ELEMENTWISE(code_summaries, CodeSummaries)
