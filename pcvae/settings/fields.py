"""Each setting's type, default, range and meaning. The defaults are the `paper` preset."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from data_prep.limits import CONTEXT_TURNS, MAX_TURN_TOKENS

FALLBACK = "Sorry, I have no answer to that."


def setting(default: Any, meaning: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, **bounds)


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class BackboneSettings(Group):
    """The encoders and the decoder."""

    context_turns: int = setting(
        CONTEXT_TURNS, "Turns before the reply that the model sees.", ge=1, le=100
    )
    turn_tokens: int = setting(MAX_TURN_TOKENS, "Tokens kept of each turn.", ge=1, le=1000)
    context_tokens: int = setting(
        0, "Tokens kept of all turns, the latest; 0 for no limit.", ge=0, le=2**14
    )
    fact_tokens: int = setting(
        0,
        "Tokens kept of the facts; 0 ignores them. On data with facts, 256, or 512 under `auto`.",
        ge=0,
        le=2**14,
    )
    named_rows_first: bool = setting(
        False, "Past `fact_tokens`, the rows that the conversation names are kept first."
    )
    whole_turns: bool = setting(
        False, "A copying or decoder-only model keeps line breaks, and reads a long message whole."
    )
    end_cut_replies: bool = setting(
        True, "A reply cut to `turn_tokens` is learnt with an end token."
    )
    attention: bool = setting(False, "The decoder attends to every token of the context.")
    copying: bool = setting(False, "With attention, it can copy any word from there.")
    whole_values: bool = setting(False, "It copies a value as one token, in the logs' form.")
    field_states: bool = setting(
        False, "It reads yes, no, zero and a negative number together with the field's name."
    )
    asked_fields: bool = setting(
        False, "It looks first at the row in hand, and at the fields that the last turn names."
    )
    reply_as_bag: bool = setting(False, "It infers z from the reply's words, with no GRU.")
    max_vocabulary: int = setting(20_000, "The model keeps this many of the data's words.", ge=6)
    embedding_size: int = setting(200, "Width of a word embedding.", ge=1, le=2**16)
    hidden_size: int = setting(300, "Width of each GRU layer.", ge=1, le=2**16)
    gru_layers: int = setting(2, "Layers in each GRU.", ge=1, le=100)
    vector_size: int = setting(
        200, "Width of e_c, e_x and the decoder's conditioning.", ge=1, le=2**16
    )
    mlp_layers: int = setting(2, "N_D: layers in each compression MLP.", ge=1, le=100)
    condition_every_step: bool = setting(
        True, "The decoder gets its conditioning at every word, not only as its first state."
    )
    dropout: float = setting(0.0, "Dropout on the decoder's outputs.", ge=0, lt=1)
    word_vectors: str | None = setting(None, "A GloVe file or name to start the embeddings from.")


class PretrainedSettings(Group):
    """A [pretrained backbone](backbones.md) in place of the GRUs."""

    backbone: str | None = setting(
        None, "A decoder-only, T5 or BART model, by hub name or folder.", min_length=1
    )
    decoder_only: bool = setting(False, "Its kind, which is found by itself.")
    bf16_replies: bool = setting(
        False, "A decoder-only model replies in bf16 where that is fast, unless `precision=fp32`."
    )
    lora_rank: int = setting(
        16, "Of a decoder-only model's adapters; 0 trains all weights.", ge=0, le=1024
    )
    backbone_learning_rate: float = setting(
        5e-4, "The rate of its weights; `learning_rate` is that of the new ones.", ge=0
    )
    backbone_warmup_steps: int = setting(30, "Steps over which that rate rises from zero.", ge=0)
    backbone_dropout: float | None = setting(None, "Replaces its own dropout rate.", ge=0, lt=1)
    latent_slots: int = setting(
        4, "Vectors of the latent that the decoder attends to.", ge=1, le=64
    )


class LatentSettings(Group):
    """The Gaussian latent z."""

    latent_size: int = setting(32, "Width of z.", ge=1, le=2**16)
    lambda1: float = setting(1.0, "λ1: weight of the KL term.", ge=0)
    kl_warmup_steps: int = setting(0, "Steps over which the KL's weight rises from zero.", ge=0)
    bow_weight: float = setting(0.0, "Weight of a bag-of-words loss on e_c and z.", ge=0)


class PriorContextSettings(Group):
    """The codebooks, the planner, ACA and ACT."""

    codebooks: int = setting(4, "N_K: number of codebooks.", ge=1, le=64)
    codebook_size: int = setting(8192, "N_E: codewords in each codebook.", ge=2, le=2**20)
    codeword_size: int = setting(8, "Width of a codeword.", ge=1, le=2**16)
    named_plans: bool = setting(
        False, "The one codebook starts from clusters of replies, each with a name."
    )
    plans_by_outcome: bool = setting(False, "Good news and bad news never share a named plan.")
    refine_plans: bool = setting(False, "Training moves the named plans; β and λ2 act only then.")
    planner_size: int = setting(128, "Width of the planner's GRU.", ge=1, le=2**16)
    beta: float = setting(1.0, "β: weight of one term of the quantisation loss.", ge=0)
    lambda2: float = setting(0.05, "λ2: weight of ACT; 0 turns it off.", ge=0)
    aca_weight: float = setting(0.1, "Weight of ACA; 0 turns it off.", ge=0)
    aca_warmup_steps: int = setting(0, "Steps over which ACA's weight rises from zero.", ge=0)
    centre_momentum: float = setting(0.95, "γ_m: momentum of ACT's moving centre.", ge=0, lt=1)
    act_blur: float = setting(0.3, "Sinkhorn's blur; its regulariser is 2 blur².", gt=0, le=1000)
    idle_steps: int = setting(
        100, "A codeword counts as unused after this many steps.", ge=1, lt=2**63
    )
    restart_every: int = setting(
        0, "Steps between random restarts of the codewords they left unused; 0 for none.", ge=0
    )
    beta_weights: Literal["commitment", "codebook"] = setting(
        "commitment", "The term of Eq. 2 that β multiplies."
    )
    vq_reduction: Literal["mean", "sum"] = setting(
        "mean", "How Eq. 2 is reduced over the dimensions of y."
    )
    normalise_codes: bool = setting(True, "Batch-normalise e_y; codewords start at that scale.")
    decoder_sees_codes: bool = setting(True, "The decoder receives y beside z.")
    act_probes: Literal["direction", "scaled"] = setting(
        "direction", "ACT looks along e_y - centre, or along e_y as Eq. 8 is printed."
    )
    act_targets: Literal["any", "unused"] = setting(
        "unused", "The codewords that ACT's outward probes may choose."
    )


class BaselineSettings(Group):
    """What only one baseline has."""

    act_classes: int = setting(
        32, "kgCVAE: classes of dialogue act; rare acts share one.", ge=2, le=2**16
    )
    groups: int = setting(8, "SepaCVAE: N, the number of group vectors.", ge=2, le=64)
    word_clusters: int = setting(10, "DCVAE: K, the clusters of latent words.", ge=1, le=1000)
    keyword_steps: int = setting(1000, "DCVAE: first steps, with the keyword as latent.", ge=0)
    history_weight: float = setting(0.5, "NEXUS: weight of recovering the history.", ge=0)
    future_weight: float = setting(1.0, "NEXUS: weight of recovering the future.", ge=0)
    future_turns: int = setting(
        CONTEXT_TURNS, "NEXUS: turns after the reply that count as its future.", ge=1, le=100
    )


class TrainingSettings(Group):
    """The optimiser and validation."""

    effort: float = setting(
        1.0, "Multiplies the computation that `auto` spends. On a GPU, 4.", ge=0.01, le=1000
    )
    seed: int = setting(0, "Decides the first weights, the batches and all noise.", ge=0, lt=2**63)
    batch_size: int = setting(192, "Examples in a step, over all workers.", ge=2)
    batch_by_dialogue: bool = setting(
        False, "A dialogue's replies share a batch, and with attention one pass."
    )
    learning_rate: float = setting(1e-3, "Adam's first learning rate.", gt=0)
    plateau_factor: float = setting(
        0.8, "Multiplies the rate when the validation loss worsens.", gt=0, le=1
    )
    min_learning_rate: float = setting(1e-5, "Training stops when plateaus reach this rate.", ge=0)
    decay_steps: int = setting(
        0, "If not 0, the rate falls to a tenth over the second half of this many steps.", ge=0
    )
    clip_norm: float = setting(5.0, "Largest gradient norm; 0 for no limit.", ge=0)
    validate_every: int = setting(0, "Steps between validations; 0 for once an epoch.", ge=0)
    validation_size: int = setting(1000, "Most examples in the fixed validation sample.", ge=2)
    score_margin: float = setting(
        0.0, "The share of the best score within which a falling loss wins.", ge=0, lt=1
    )
    replay: float = setting(
        0.0,
        "A fine-tune's share of examples from earlier data. Under `auto`, 0.5.",
        ge=0,
        lt=1,
    )
    rewordings: bool = setting(
        False, "A fine-tune retires the wordings that its logs replace. Under `auto`, true."
    )
    fit_confidence: bool = setting(
        False, "Learn the checks and `confidence`, as `abstain` also does."
    )


class Decoding(Group):
    """How a reply is generated. A call to `reply` can override each of these."""

    strategy: Literal["greedy", "beam", "sample"] = setting("greedy", "How words are chosen.")
    candidates: int = setting(
        16, "Replies drawn; the one that agrees most with the rest wins.", ge=1, le=256
    )
    selection: Literal["consensus", "similarity"] = setting(
        "consensus", "`similarity` lets the candidate whose encoding best fits the context's win."
    )
    prefer_supported: bool = setting(
        False, "A candidate with no unsupported value wins. On data with facts, true."
    )
    abstain: bool = setting(False, "Only what passes the checks is shown. Under `auto`, true.")
    min_confidence: float | None = setting(
        None, "Below this a reply is withheld; by default, what training found.", ge=0
    )
    fallback: str = setting(FALLBACK, "The reply when none passes.")
    code_temperature: float = setting(0.7, "Planner temperature; 0 takes its top code.", ge=0)
    z_scale: float = setting(1.0, "Scales the prior's spread; 0 takes its mean.", ge=0, le=100)
    beam_width: int = setting(5, "Hypotheses kept by `beam`.", ge=1, le=64)
    temperature: float = setting(1.0, "Word temperature for `sample`.", ge=0)
    top_k: int = setting(0, "`sample` keeps this many words; 0 keeps all.", ge=0)
    top_p: float = setting(0.9, "`sample` keeps the likeliest words up to this mass.", gt=0, le=1)
    no_repeat_ngram: int = setting(4, "No n-gram this long occurs twice; 0 for no guard.", ge=0)
    max_reply_tokens: int = setting(60, "Longest reply.", ge=1, le=1000)


class RuntimeSettings(Group):
    """Where and how long a run trains. Only these may change when it resumes."""

    max_steps: int | None = setting(None, "Stop after this many steps.", ge=1)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "`auto` takes GPUs if there are any.")
    precision: Literal["fp32", "bf16", "auto"] = setting(
        "fp32", "The backbone's arithmetic in training; `auto` is bf16 where that is fast."
    )
    accumulation_steps: int = setting(
        1, "Parts in which a worker takes its share of a batch, to save memory.", ge=1
    )
    activation_checkpointing: bool = setting(
        False, "A pretrained backbone computes its activations again, to save memory."
    )
    zero_stage: int = setting(2, "DeepSpeed's ZeRO stage.", ge=0, le=3)
    checkpoint_every: int = setting(0, "Steps between extra checkpoints; 0 for none.", ge=0)
    checkpoint_minutes: float = setting(10.0, "Longest time between checkpoints.", gt=0)
    log_every: int = setting(20, "Steps between records of the losses.", ge=1)


class Settings(
    RuntimeSettings,
    Decoding,
    TrainingSettings,
    BaselineSettings,
    PriorContextSettings,
    LatentSettings,
    PretrainedSettings,
    BackboneSettings,
):
    """The model and its preset."""

    model: str = setting("pcvae", "The variant to train.")
    preset: str = setting("paper", "The sizes and budget that the other settings start from.")
    plugin_settings: dict[str, Any] = setting({}, "A plug-in model's own; give each by its name.")

    @property
    def learns_checks(self) -> bool:
        return self.fit_confidence or self.abstain

    def decoding(self) -> Decoding:
        return Decoding(**{name: getattr(self, name) for name in Decoding.model_fields})
