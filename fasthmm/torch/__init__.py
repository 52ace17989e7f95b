"""A differentiable log-partition function and a CRF layer for PyTorch, on fasthmm's kernels.

They compute on the CPU, in float64, on at most ``torch.get_num_threads()`` threads. Results and
gradients come back on the tensors' own device, and in their dtype.
"""

from fasthmm.torch.crf import CRF
from fasthmm.torch.partition import log_partition

__all__ = ["CRF", "log_partition"]
