// From recordings to their spectrograms. Saved models depend on every step.
//
// A line is one channel of one sample. All lines are written one after another, each with room for
// `n_slots` frames, so that the frames of them all are one strided view. Wherever that can be, a
// grid's column is a frame: a GPU's neighbouring threads, and a CPU's vectors, then do the same
// step of the Fourier transform on neighbouring values.
#pragma once

#include "plane_values.h"

constexpr int32 TABLE_ONE = 1 << 20;  // tables are integers, so that every host makes the same ones
constexpr float STRAY_SQUARE = 1e4f;  // a line's extreme is no sound if it is 100 spreads out
constexpr float LEVEL_RANGE = 1e6f;   // of a band's power: 60 decibels below the line's greatest

PORTABLE float from_table(int32 entry) {
  return float(entry) * (1.0f / TABLE_ONE);
}

// Brings each line to a centre of 0 and a spread of 1. Padding, missing values and marks such as
// -9999 become 0. The grid is (lines, width).
struct NormalizeLines {
  Images images;
  const uint64* sizes;
  const double *levels, *ends;  // from MeasureLevels and FindChannelEnds
  float* lines;
  int64 width, lead;  // so many zeros come first

  PORTABLE void operator()(int64 line, int64 column) const {
    const int64 sample = line / images.n_channels, channel = line % images.n_channels;
    const int64 place = column - lead;
    const double gain = 1 / levels[2 * line + 1];
    float result = 0;
    if (place >= 0 && place < int64(sizes[2 * sample + 1])) {
      const double value = images(sample, 0, place, channel);
      result = float((value - levels[2 * line]) * gain);
      const bool is_extreme = value == ends[2 * line] || value == ends[2 * line + 1];
      // Between these bounds, no power overflows, and none is subnormal, which a GPU would flush.
      const float square = result * result;
      if (!(square > 1e-18f && square < (is_extreme ? STRAY_SQUARE : 1e18f))) result = 0;
    }
    lines[line * width + column] = result;
  }
};
ELEMENTWISE(normalize_lines, NormalizeLines)

// Turns the quantised sequences' planes of shape back into values, for a spectrogram beside them.
// The grid is (lines, width).
struct ExpandSignals {
  const int16* signals;
  const int32* lengths;  // null if all have the full width
  float* values;         // (n_samples, n_channels, width), padded with NaN
  int64 n_channels, width;

  PORTABLE void operator()(int64 line, int64 column) const {
    const int64 sample = line / n_channels;
    // None is 0, which would be taken for padding.
    const float value = float(signals[(line + (sample + 1) * n_channels) * width + column] + 1);
    const bool is_padding = lengths && column >= lengths[sample];
    values[line * width + column] = is_padding ? bits_float(0x7fc00000) : value;
  }
};
ELEMENTWISE(expand_signals, ExpandSignals)

// The transform of some real frames, as that of complex ones which are half as long.
struct Transform {
  float *reals, *imaginaries;  // (half, n_frames)
  const int32* turn;           // (2 * half, 2): the cosine and the sine, around a whole turn
  int64 half, n_frames;
};

// Applies a Hann window, and pairs the values in the order of their reversed bits. The grid is
// (half, frames).
struct WindowFrames {
  Transform transform;
  Matrix<float> frames;
  const int32* order;

  PORTABLE void operator()(int64 row, int64 frame) const {
    const int64 tap = 2 * order[row], place = row * transform.n_frames + frame;
    const int32* turn = transform.turn + 2 * tap;
    transform.reals[place] = frames(frame, tap) * from_table(TABLE_ONE - turn[0]);
    transform.imaginaries[place] = frames(frame, tap + 1) * from_table(TABLE_ONE - turn[2]);
  }
};
ELEMENTWISE(window_frames, WindowFrames)

// One pass of Cooley and Tukey's method, which joins transforms of length 2 ** `step` in pairs.
// The grid is (half / 2, frames).
struct JoinTransforms {
  Transform transform;
  int32 step;

  PORTABLE void operator()(int64 row, int64 frame) const {
    const int64 within = row & ((1 << step) - 1);
    const int64 first = (2 * row - within) * transform.n_frames + frame;
    const int64 second = first + (transform.n_frames << step);
    const int32* turn = transform.turn + 2 * within * (transform.half >> step);
    const float cosine = from_table(turn[0]), sine = from_table(turn[1]);
    float *reals = transform.reals, *imaginaries = transform.imaginaries;
    const float real = reals[first], imaginary = imaginaries[first];
    const float turned_real = reals[second] * cosine + imaginaries[second] * sine;
    const float turned_imaginary = imaginaries[second] * cosine - reals[second] * sine;
    reals[first] = real + turned_real;
    imaginaries[first] = imaginary + turned_imaginary;
    reals[second] = real - turned_real;
    imaginaries[second] = imaginary - turned_imaginary;
  }
};
ELEMENTWISE(join_transforms, JoinTransforms)

// Parts the transforms of a frame's even and odd values, and joins them to the frame's own power at
// each frequency. The grid is (half, frames).
struct MeasurePowers {
  Transform transform;
  float* powers;  // (half, n_frames)

  PORTABLE void operator()(int64 bin, int64 frame) const {
    const int64 own = bin * transform.n_frames + frame;
    const int64 mirrored = (-bin & (transform.half - 1)) * transform.n_frames + frame;
    const float *reals = transform.reals, *imaginaries = transform.imaginaries;
    const float odd_real = imaginaries[own] + imaginaries[mirrored];
    const float odd_imaginary = reals[mirrored] - reals[own];
    const float cosine = from_table(transform.turn[2 * bin]);
    const float sine = from_table(transform.turn[2 * bin + 1]);
    const float real = reals[own] + reals[mirrored] + (odd_real * cosine + odd_imaginary * sine);
    const float imaginary =
        imaginaries[own] - imaginaries[mirrored] + (odd_imaginary * cosine - odd_real * sine);
    powers[own] = real * real + imaginary * imaginary;
  }
};
ELEMENTWISE(measure_powers, MeasurePowers)

// Each row of `sums` is a weighted sum of a run of rows of `terms`. This makes bands of
// frequencies, and cepstra of bands. The grid is that of `sums`.
struct WeighRows {
  Matrix<float> terms, sums;
  Matrix<int32> weights;  // (rows of sums, rows of terms)
  const int32* runs;      // for each row of weights, where those that are not 0 start and end

  PORTABLE void operator()(int64 row, int64 column) const {
    float sum = 0;
    for (int64 term = runs[2 * row]; term < runs[2 * row + 1]; ++term) {
      sum += terms(term, column) * from_table(weights(row, term));
    }
    sums(row, column) = sum;
  }
};
ELEMENTWISE(weigh_rows, WeighRows)

// The bands of all lines' frames. Only the first slots of a line hold frames of its own.
struct Bands {
  float* values;  // (n_bands, n_lines * n_slots)
  const uint64* sizes;
  uint64* peaks;  // for each line, the bits of its greatest power; 0 at first
  int64 n_bands, n_lines, n_slots, n_channels, hop;

  PORTABLE float& operator()(int64 band, int64 line, int64 frame) const {
    return values[(band * n_lines + line) * n_slots + frame];
  }

  // The greatest power in a frame, or -1 if its middle lies beyond the sample's end.
  PORTABLE float loudest(int64 line, int64 frame) const {
    if (frame * hop >= int64(sizes[2 * (line / n_channels) + 1])) return -1;
    float most = 0;
    for (int64 band = 0; band < n_bands; ++band) most = larger(most, (*this)(band, line, frame));
    return most;
  }

  PORTABLE float peak(int64 line) const { return larger(bits_float(uint32(peaks[line])), 1e-9f); }
};

// The grid is (lines, slots).
struct FindPeaks {
  Bands bands;

  PORTABLE void operator()(int64 line, int64 frame) const {
    atomic_raise(bands.peaks + line, float_bits(larger(bands.loudest(line, frame), 0.0f)));
  }
};
ELEMENTWISE(find_peaks, FindPeaks)

// Finds each sample's first and last frames that have the share `gate` of their line's peak. The
// grid is (lines, slots).
struct FindSounds {
  Bands bands;
  uint64* spans;  // (n_samples, 2), of zeros: the slots from the first on, and up to the last
  float gate;

  PORTABLE void operator()(int64 line, int64 frame) const {
    if (bands.loudest(line, frame) < gate * bands.peak(line)) return;
    uint64* span = spans + 2 * (line / bands.n_channels);
    atomic_raise(span, uint64(bands.n_slots - frame));
    atomic_raise(span + 1, uint64(frame + 1));
  }
};
ELEMENTWISE(find_sounds, FindSounds)

// Replaces each power by its logarithm, which levels off LEVEL_RANGE below the line's peak. The
// grid is (bands times lines, slots).
struct CompressPowers {
  Bands bands;

  PORTABLE void operator()(int64 row, int64 frame) const {
    const int64 band = row / bands.n_lines, line = row % bands.n_lines;
    float& value = bands(band, line, frame);
    // A slot beyond the sample's end also reads the next line, and may be louder than the peak.
    value = inverse_sinh(smaller(value / bands.peak(line), 1.0f) * (LEVEL_RANGE / 2));
  }
};
ELEMENTWISE(compress_powers, CompressPowers)

// Writes the frames that FindSounds has found, or one frame of a silent sample. The grid is
// (samples times length, channels times bands).
struct GatherFrames {
  Bands bands;
  const uint64* spans;
  float* maps;  // padded with NaN
  int64 length;

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 sample = row / length, end = int64(spans[2 * sample + 1]);
    const int64 frame = (end ? bands.n_slots - int64(spans[2 * sample]) : 0) + row % length;
    const int64 line = sample * bands.n_channels + column / bands.n_bands;
    maps[row * bands.n_channels * bands.n_bands + column] =
        frame < larger(end, 1ll) ? bands(column % bands.n_bands, line, frame)
                                 : bits_float(0x7fc00000);
  }
};
ELEMENTWISE(gather_frames, GatherFrames)
