"""Tiny T5, BART and decoder-only models with random weights, saved as a hub would serve them."""

import torch

from tests.toy import REPLIES

_TEXTS = [*REPLIES, *(reply for replies in REPLIES.values() for reply in replies)]
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,?'<>/_"
_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 47, "num_layers": 1, "num_heads": 3}
_BART = {"d_model": 32, "scale_embedding": True, "max_position_embeddings": 200} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 47}.items()
}


def write_backbone(folder, kind="t5"):
    """`flan` is T5 1.1, with gates, an output table of its own and no scaling before it."""
    import transformers

    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tokenizer, model = _bart(transformers) if kind == "bart" else _t5(transformers, kind)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


def _t5(transformers, kind):
    words = sorted({f"▁{word.strip('.,?')}" for text in _TEXTS for word in text.split()})
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")]
    pieces += [(piece, -2.0) for piece in ["▁", *words, *_LETTERS]]
    tokenizer = transformers.T5Tokenizer(vocab=pieces, extra_ids=2)
    sizes = _T5 | {"vocab_size": len(tokenizer) + 3, "decoder_start_token_id": 0}
    if kind == "t5":
        return tokenizer, transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes))
    family = transformers.MT5ForConditionalGeneration
    if kind == "flan":
        family = transformers.T5ForConditionalGeneration
    config = family.config_class(feed_forward_proj="gated-gelu", tie_word_embeddings=False, **sizes)
    model = family(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 8)
    return tokenizer, model


def _bart(transformers):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *_LETTERS]
    tokenizer = transformers.BartTokenizer(vocab={p: i for i, p in enumerate(pieces)}, merges=[])
    config = transformers.BartConfig(vocab_size=len(tokenizer), init_std=0.2, **_BART)
    model = transformers.BartForConditionalGeneration(config)
    model.final_logits_bias.normal_()
    return tokenizer, model


CHAT_TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 512,
    "initializer_range": 0.2,
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0),
}


def write_decoder(folder, family="llama", template=CHAT_TEMPLATE, texts=_TEXTS, **sizes):
    """A decoder-only model whose byte-level tokeniser knows the words of `texts`."""
    import transformers
    from tokenizers import ByteLevelBPETokenizer, Tokenizer

    transformers.logging.disable_progress_bar()
    pieces = ByteLevelBPETokenizer()
    specials = ["<|text|>", "<|start|>", "<|end|>"]
    texts = [*texts, "user assistant", "assistant"]
    pieces.train_from_iterator(texts, 500, 1, show_progress=False, special_tokens=specials)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(pieces.to_str()), eos_token=specials[0]
    )
    tokenizer.chat_template = template
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer) + 3, **_DECODER | sizes
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
