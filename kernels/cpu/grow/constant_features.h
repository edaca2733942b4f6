// The features that are constant in the current node. They stay so below it, where they need not
// be read. Growth is depth first, so leaving a subtree only has to undo the latest additions.
#pragma once

#include <cstring>
#include <vector>

#include "../../common/view.h"
#include "gather.h"

class ConstantFeatures {
 public:
  explicit ConstantFeatures(uint32 n_features) : flags_(n_features) {}

  const uint8* flags() const { return flags_.data(); }
  uint32 size() const { return uint32(added_.size()); }

  void add(uint32 feature) { flags_[feature] = 1, added_.push_back(feature); }
  void undo_to(uint32 size) {
    for (; added_.size() > size; added_.pop_back()) flags_[added_.back()] = 0;
  }

  // Whether a row's features lie side by side, and are few enough to read them all.
  static bool can_survey(const View& view, const TreeSpec& spec) {
    const uint32 count = spec.n_features;
    if (count < N_LANES || count > MAX_SURVEYED) return false;
    for (uint32 feature = 0; feature < count; ++feature) {
      if (view.feature_offsets[feature] != int32(feature)) return false;
    }
    return true;
  }

  // Finds all constant features. Where most are, as in one-hot tables, that beats trying each.
  void survey(const View& view, const int64* rows, uint32 n_rows) {
    const uint32 n_features = uint32(flags_.size());
    for (uint32 next = 0; next < n_features; next += N_LANES) {
      const uint32 first = smaller(next, n_features - N_LANES);
      const uint8* codes = view.codes + first;
      const Bytes lead = load(codes + rows[0]);
      Bytes excluded = load(&flags_[first]);  // known already, or varying
      for (uint32 row = 1; row < n_rows; ++row) excluded |= load(codes + rows[row]) ^ lead;
      const Bytes found = Bytes(excluded == 0) & 1;
      uint64 words[N_LANES / 8];
      std::memcpy(words, &found, N_LANES);
      for (uint32 word = 0; word < N_LANES / 8; ++word) {
        for (uint64 bits = words[word]; bits; bits &= bits - 1) {
          add(first + word * 8 + uint32(__builtin_ctzll(bits)) / 8);
        }
      }
    }
  }

 private:
  static constexpr uint32 MAX_SURVEYED = 256;

  static Bytes load(const uint8* codes) {
    Bytes bytes;
    std::memcpy(&bytes, codes, N_LANES);
    return bytes;
  }

  std::vector<uint8> flags_;
  std::vector<uint32> added_;
};
