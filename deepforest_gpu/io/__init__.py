"""Model files, pickles and checkpoints. docs/format.md describes them."""
