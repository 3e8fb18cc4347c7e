import json

import pytest
import torch

from kospeech.whisper.library import import_transformers
from kospeech.whisper.tokens import BEFORE, END, PROMPT, TIMES


def publish(folder, **changes):
    """Write a tiny random Whisper, whose tokens are single bytes."""
    from tokenizers.pre_tokenizers import ByteLevel

    transformers = import_transformers()
    vocabulary = {token: number for number, token in enumerate([*sorted(ByteLevel.alphabet()), END])}
    tokenizer = transformers.WhisperTokenizer(vocab=vocabulary, merges=[])
    controls = [*PROMPT[:2], "<|translate|>", PROMPT[2], "<|startoflm|>", BEFORE, "<|nospeech|>", PROMPT[3]]
    tokenizer.add_special_tokens({"additional_special_tokens": controls})
    tokenizer.save_pretrained(folder)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.WhisperConfig(
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
        | {"init_std": 0.3}
        | changes,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 256),
        decoder_start_token_id=257,
        begin_suppress_tokens=None,
        vocab_size=len(tokenizer) + TIMES,
        d_model=16,
    )
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):  # At zero, they would hide a leak from the padding.
            torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": [2]}))
    return folder


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def whisper_run(new_run, published):
    model = f"model={{name: whisper, pretrained: {published}}}"
    own = "features.mels=80", "text.unit=whisper", "optimizer.lr=1e-2", "train.max_updates=6"
    return lambda *overrides, **options: new_run(model, *own, *overrides, **options)
