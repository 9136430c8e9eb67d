"""Where the models run."""

import torch


def choose(name: str | None = None) -> torch.device:
    """The named device, or else CUDA if there is one."""
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
