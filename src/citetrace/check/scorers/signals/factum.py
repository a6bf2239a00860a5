"""FACTUM's four scores, read where a citation's id token is the input."""

from torch import Tensor
from torch.nn.functional import cosine_similarity


def context_alignment(attention: Tensor, context: Tensor, state: Tensor) -> Tensor:
    """CAS, equation 3: cos(sum over source tokens j of A[i, j] h[j], h[i]), with h the final states.

    attention: [heads, citations, source tokens]; context: [source tokens, hidden]; state: [citations, hidden].
    Returns [heads, citations]; 0 where a sliding window shows a head no source token.
    """
    # A cosine ignores scale, and rescaling keeps a head that barely looks at the sources from underflowing.
    share = attention / attention.sum(-1, keepdim=True).clamp_min(1e-30)
    return cosine_similarity(share @ context.float(), state.float(), dim=-1)


def sink_attention(attention: Tensor) -> Tensor:
    """BAS, equation 4: A[i, 1], the weight on the first token.

    attention: [..., keys]. Returns [...].
    """
    return attention[..., 0]


def parametric_force(ffn_update: Tensor) -> Tensor:
    """PFS, equation 6: the L2 norm of the FFN's update.

    ffn_update: [layers, citations, hidden]. Returns [layers, citations].
    """
    force: Tensor = ffn_update.norm(dim=-1)
    return force


def pathway_alignment(attention_update: Tensor, ffn_update: Tensor) -> Tensor:
    """PAS, equation 7: the cosine between a block's two updates.

    Both [layers, citations, hidden]. Returns [layers, citations].
    """
    return cosine_similarity(attention_update, ffn_update, dim=-1)
