"""Exact classical machine learning at the speed of the hardware."""

import contextlib as _contextlib
import importlib as _importlib
import typing as _typing

from mercer import _core, kernels
from mercer._convnet import ConvNetClassifier
from mercer._density import KernelDensity, sheather_jones
from mercer._gaussian_process import GaussianProcessRegressor
from mercer._gaussian_process_classifier import GaussianProcessClassifier
from mercer._kernel_pca import KernelPCA
from mercer._kernel_regression import KernelRidge, RBFRegressor, kernel_solve
from mercer._linear_svm import LinearSVC, LinearSVR
from mercer._mean_shift import MeanShift
from mercer._mlp import MLPClassifier, MLPRegressor
from mercer._model_file import load, save
from mercer._neighbours import NearestNeighbors, nearest
from mercer._one_class import OneClassSVM
from mercer._onnx import to_onnx
from mercer._operator import KernelOperator
from mercer._patch import patch_sklearn, unpatch_sklearn
from mercer._ranking import PairwiseRanker, ndcg_score, wmw_score
from mercer._resources import devices
from mercer._segmentation import segment_image
from mercer._sparse_grid import SparseGridClassifier, SparseGridRegressor
from mercer._sums import kernel_logsumexp, kernel_matrix, kernel_sum, kernel_sum_gradient
from mercer._svc import SVC, NuSVC
from mercer._svm_search import SVCCV, SVRCV
from mercer._svr import SVR, NuSVR
from mercer._table import Table, read_table

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "ConvNetClassifier",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "KernelDensity",
    "KernelOperator",
    "KernelPCA",
    "KernelRidge",
    "LinearSVC",
    "LinearSVR",
    "MLPClassifier",
    "MLPRegressor",
    "MeanShift",
    "NearestNeighbors",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PairwiseRanker",
    "RBFRegressor",
    "SparseGridClassifier",
    "SparseGridRegressor",
    "Table",
    "devices",
    "kernel_logsumexp",
    "kernel_matrix",
    "kernel_solve",
    "kernel_sum",
    "kernel_sum_gradient",
    "kernels",
    "load",
    "ndcg_score",
    "nearest",
    "patch_sklearn",
    "read_table",
    "save",
    "segment_image",
    "sheather_jones",
    "to_onnx",
    "unpatch_sklearn",
    "wmw_score",
]
__version__ = _core.version()

with _contextlib.suppress(ModuleNotFoundError):  # A plain CMake build keeps to the libraries that it was built with.
    _importlib.import_module("_mercer_wheel").point_to_libraries()

if _typing.TYPE_CHECKING:
    from mercer import torch as torch
else:

    def __getattr__(name: str) -> object:
        """PyTorch is optional and slow to load, so mercer.torch is imported on first use."""
        if name == "torch":
            return _importlib.import_module("mercer.torch")
        raise AttributeError(f"module 'mercer' has no attribute {name!r}")
