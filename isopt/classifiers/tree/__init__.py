"""The C4.5 decision tree."""

from isopt.classifiers.tree._arrays import (
    LEAF,
    SLACK,
    Tree,
    TreeRows,
    TreeSettings,
    Workspace,
    empty_tree,
    empty_workspace,
    tree_rows,
)
from isopt.classifiers.tree._estimator import C45Tree, tree_settings
from isopt.classifiers.tree._growth import grow
from isopt.classifiers.tree._prediction import (
    BLOCK,
    Paths,
    TreeKernel,
    by_attribute,
    empty_paths,
    label_nodes,
    likeliest_leaves,
    mix_leaves,
    place_block,
)
from isopt.classifiers.tree._view import leaves_of, walk
