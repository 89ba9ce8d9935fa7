"""Exact classical machine learning at the speed of the hardware."""

from mercer import _core, kernels
from mercer._model_file import load, save
from mercer._resources import devices
from mercer._sums import kernel_matrix, kernel_sum
from mercer._svc import SVC
from mercer._table import Table, read_table

__all__ = ["SVC", "Table", "devices", "kernel_matrix", "kernel_sum", "kernels", "load", "read_table", "save"]
__version__ = _core.version()
