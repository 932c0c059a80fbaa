"""The scores that a table can show: JSON key to heading and decimals."""

from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    decimals: int = 3


COLUMNS = {
    "bleu": Column("BLEU", 2),
    "unvetted_bleu": Column("BLEU, unvetted references", 2),
    "legacy_bleu_1": Column("Legacy BLEU-1"),
    "legacy_bleu_4": Column("Legacy BLEU-4"),
    "meteor": Column("METEOR"),
    "embedding_average": Column("Embedding average"),
    "embedding_greedy": Column("Embedding greedy"),
    "embedding_extrema": Column("Embedding extrema"),
    "distinct_1": Column("Distinct-1"),
    "distinct_2": Column("Distinct-2"),
    "unique_trigrams": Column("Unique trigrams", 0),
    "conditional_bigram_entropy": Column("Bigram entropy", 2),
    "mean_length": Column("Length", 1),
    "dull_rate": Column("Dull rate"),
    "self_chat_length": Column("Self-chat length", 2),
    **{
        f"{measure}_{part}": Column(f"{name} {word}")
        for measure, name in (
            ("legacy_bleu_3", "Legacy BLEU-3"),
            ("embedding_average", "Average"),
            ("embedding_greedy", "Greedy"),
            ("embedding_extrema", "Extrema"),
        )
        for part, word in (("precision", "precision"), ("recall", "recall"), ("f1", "F1"))
    },
    "nll_bound": Column("Likelihood bound", 2),
    "reconstruction": Column("Cross entropy", 2),
    "kl": Column("KL", 2),
    "code_cost": Column("Code cost", 2),
    "nll_bound_per_token": Column("Bound a token"),
    "unknown_rate": Column("Unknown words"),
    "codewords_used": Column("Codewords used", 0),
    "code_perplexity": Column("Code perplexity", 1),
    "vq": Column("Quantisation loss", 4),
    "quantisation_error": Column("Quantisation error", 4),
    "oracle_code_bleu": Column("BLEU, true codes", 2),
    "sampled_code_bleu": Column("BLEU, sampled codes", 2),
}
