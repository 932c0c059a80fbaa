"""How much of each codebook is in use."""

from typing import Any

from torch import Tensor


def code_usage(codes: Tensor) -> dict[str, Any]:
    """(N, K) codes to, for each codebook, the codewords used and the perplexity of their use."""
    shares = [column.unique(return_counts=True)[1] / len(column) for column in codes.T]
    return {
        "codewords_used": [len(share) for share in shares],
        "code_perplexity": [(-(share * share.log()).sum()).exp().item() for share in shares],
    }
