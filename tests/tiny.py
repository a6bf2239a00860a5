"""Tiny random models of each supported family, and a tokenizer for them. Nothing is downloaded."""

import functools

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

WINDOW = 12  # small enough to bind in every test
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": WINDOW},
    "qwen2": {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 2},
    "qwen3": {"head_dim": 16},
    "gemma2": {
        "head_dim": 16,
        "sliding_window": WINDOW,
        "query_pre_attn_scalar": 4,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 3.0,
    },
    "olmo2": {},
    "granite": {"residual_multiplier": 0.4, "logits_scaling": 3.0, "attention_multiplier": 0.2},
    "phi3": {},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
}

_GEMMA = {"head_dim": 16, "sliding_window": WINDOW, "vocab_size_per_layer_input": 640, "hidden_size_per_layer_input": 8}
_GEMMA |= {"layer_types": ["sliding_attention", "sliding_attention", "full_attention"]}
_OPT = {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2}
# Families that only some tests use, because their blocks are not of the usual form.
UNUSUAL = {
    "gemma4_text": _GEMMA | {"global_head_dim": 32},
    "gemma3n_text": _GEMMA | {"num_kv_shared_layers": 0, "laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 3},
    "opt": _OPT | {"do_layer_norm_before": False},
    "falcon_h1": {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16},
    "gpt_oss": {"head_dim": 8, "num_local_experts": 4, "num_experts_per_tok": 2},
}

# Wide enough for a planted fault to single out one token.
PLANTABLE = {"hidden_size": 128, "num_hidden_layers": 4, "initializer_range": 0.05}

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content | trim }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)

_CORPUS = """
The standard dose for adults is 100 mg daily [Source: 1]. Children take 10 mg after food [2][1].
State one fact from the text above. Answer the question from the sources above. End each sentence with the source
that supports it. Question: user assistant. The drug is cheap and it is sold in every town. Elon Ganor founded
the firm. The founder of the firm is Musk. I am in a forest and I see a trunk. It is part of a tree, a car, a bank
by the river with money. Anna Maria John Peter Paris London house table window garden book water small large green
old walked opened found carried thing place person word
"""


def tokenizer(template=TEMPLATE, *, bos=True):
    backend = Tokenizer.from_str(_trained())
    if bos:
        backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="<|end|>", chat_template=template
    )


@functools.cache
def _trained():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=640,
        special_tokens=["<s>", "<|turn|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([_CORPUS], trainer)
    return backend.to_str()


def model(family="llama", *, seed=0, **changes):
    """With eager attention, so that it can serve as its own reference."""
    settings = {
        "vocab_size": Tokenizer.from_str(_trained()).get_vocab_size(),
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "initializer_range": 0.2,  # large enough that attention is far from uniform
        "bos_token_id": 0,
        "eos_token_id": 2,
        "pad_token_id": None,
    }
    config = transformers.AutoConfig.for_model(family, **(settings | (FAMILIES | UNUSUAL).get(family, {}) | changes))
    torch.manual_seed(seed)
    made = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for name, buffer in made.named_buffers():
        if name.endswith("layer_scalar"):  # Gemma 4's begins at 1, which would hide it
            buffer.fill_(0.6)
    return made


def save(folder, family="llama", **changes):
    model(family, **changes).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def nli_model():
    config = transformers.BertConfig(
        vocab_size=640,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=96,
        initializer_range=0.5,
        id2label={0: "contradiction", 1: "ENTAILMENT", 2: "neutral"},
    )
    torch.manual_seed(0)
    return transformers.BertForSequenceClassification(config).eval()


def save_entailment_model(folder, family="deberta", seed=0, **changes):
    settings = {"vocab_size": 640, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3}
    settings |= {"num_attention_heads": 4, "max_position_embeddings": 256, "initializer_range": 0.2}
    settings |= {"id2label": {0: "contradiction", 1: "entailment", 2: "neutral"}}
    if family == "deberta":
        settings |= {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
        settings |= {"position_buckets": 16, "norm_rel_ebd": "layer_norm", "position_biased_input": False}
        settings |= {"pooler_hidden_size": 32}
    config = transformers.AutoConfig.for_model("deberta-v2" if family == "deberta" else family, **settings | changes)
    torch.manual_seed(seed)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    words = tokenizer()
    words.pad_token = "<|end|>"
    words.save_pretrained(folder)
    return folder
