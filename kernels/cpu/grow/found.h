// What a search for a node's split takes and gives.
#pragma once

#include "direct_search.h"

struct NodeRows {
  const int64* rows;  // sample numbers if by_feature, else offsets into the view
  const ClassRun* runs;
  const NodeSteps* steps;
  uint32 n_rows, n_runs;
  bool by_feature;
};

struct Found {
  Split split;  // a best threshold is still the last code on the left, not yet midway
  Projection projection;
  const uint8* values;  // of the rows, `step` apart; good until the next search
  uint32 step;
  bool has_missing;
};
