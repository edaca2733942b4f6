"""shap's own TreeSHAP, on one of our forests."""

import numpy as np


def tree_explainer(model):
    """It reads the trees as they are exported, with thresholds on the original values."""
    import shap

    exported, described = model.as_treelite(), []
    for tree in map(exported.get_tree_accessor, range(exported.num_tree)):
        left, right = tree.get_field("cleft"), tree.get_field("cright")
        is_leaf, vectors = left < 0, tree.get_field("leaf_vector")
        leaves = vectors if len(vectors) else tree.get_field("leaf_value")[is_leaf]
        values = np.zeros((len(left), len(leaves) // is_leaf.sum()))
        values[is_leaf] = leaves.reshape(is_leaf.sum(), -1) / exported.num_tree
        described.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(tree.get_field("default_left"), left, right),
                "features": tree.get_field("split_index"),
                "thresholds": tree.get_field("threshold"),
                "values": values,
                "node_sample_weight": tree.get_field("data_count").astype(float),
            }
        )
    return shap.TreeExplainer({"trees": described})
