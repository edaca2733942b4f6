// Every kernel that does not grow trees, as one unit for NVRTC to compile at run time.
#include "binning.cu"
#include "evaluate.cu"
#include "samples.cu"
#include "vectors.cu"

EXPORT_KERNEL(summarize_columns, 1024)
EXPORT_KERNEL(bin_values, 1024)
EXPORT_KERNEL(find_missing, 1024)
EXPORT_KERNEL(sum_classes, EVALUATE_THREADS)
EXPORT_KERNEL(sum_targets, EVALUATE_THREADS)
EXPORT_KERNEL(find_leaves, EVALUATE_THREADS)
EXPORT_KERNEL(copy_rows, 1024)
EXPORT_KERNEL(mark_in_bag, 1024)
EXPORT_KERNEL(encode_vectors, 1024)
EXPORT_KERNEL(add_votes, 1024)
EXPORT_KERNEL(normalize_vectors, 1024)
EXPORT_KERNEL(find_top_classes, 1024)
EXPORT_KERNEL(exponentiate_vectors, 1024)
EXPORT_KERNEL(tally_errors, 1024)

