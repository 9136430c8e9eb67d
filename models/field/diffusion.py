"""The diffusion process and its samplers, in the notation of STGPD."""

from torch import Tensor


def fuse(proposal: Tensor, measured: Tensor, proposal_var: Tensor | float, measured_var: Tensor | float) -> Tensor:
    """Precision-weighted mean of a proposal and a reading (STGPD, eq. 11)."""
    gain = proposal_var / (proposal_var + measured_var)
    return proposal + gain * (measured - proposal)
