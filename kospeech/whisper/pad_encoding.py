"""Encoding the pad, from a second of speech that comes with kospeech."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, stream_audio
from kospeech.config import resolve_path
from kospeech.hardware import to_device
from kospeech.tensors import Padded
from kospeech.text.units import Tokenizer
from kospeech.whisper.features import WhisperMel
from kospeech.whisper.layers import WhisperDecoder, WhisperEncoder, keys_and_values, queries_of
from kospeech.whisper.pad import FIRST_STEP, MARGIN_STEPS, Pad, clusters, filled_to, tail_steps

USUAL_SILENCE = -1.0
"""In Whisper's features. It is 80 dB under a clip's loudest, and this is in the middle of what clips have."""
USUAL_TEXT = (
    "네, 안녕하세요. 오늘은 저희가 지난 3년 동안 준비한 이야기를 여러분께 들려 드리려고 합니다. "
    "그런데 이게 정말 가능할까요? 생각보다 어렵지 않았어요. 회의가 끝나면 서울역 근처에서 만나서 "
    "따뜻한 커피나 한잔하자. 어제는 비가 많이 와서 길이 막혔거든."
)
"""The decoder reads it, to show which steps of the pad it tells apart."""

Advance = Callable[[float], None]


@torch.no_grad()
def encode_pads(
    encoder: WhisperEncoder, decoder: WhisperDecoder, tokenizer: Tokenizer, advance: Advance = lambda _: None
) -> tuple[Pad, Pad]:
    """That of the encoder, and that of the decoder. Neither may have one yet."""
    of_encoder, steps = encode_pad(encoder, advance)
    tail, tokens = of_encoder.tail, torch.tensor([tokenizer.prompt + tokenizer.encode(USUAL_TEXT)])
    state = decoder.start(Padded(encoder.network.layer_norm(steps.values[:, :-tail]), steps.lengths - tail))
    _, _, queries = decoder.read(state, to_device(tokens, steps.values.device), tokens.size(1))
    heard = zip(queries, state.memories, strict=True)
    layers = (clusters(asked[0], memory.keys[0], memory.values[0]) for asked, memory in heard)
    return of_encoder, Pad.of_layers(layers, tail)


@torch.no_grad()
def encode_pad(encoder: WhisperEncoder, advance: Advance = lambda _: None) -> tuple[Pad, Padded]:
    """That of the encoder, and the whole window as it leaves the last layer."""
    network, layers = encoder.network, []
    speech = to_device(_speech(network.config.num_mel_bins), network.conv1.weight.device)
    window = filled_to(
        Padded(speech[None], torch.tensor([len(speech)])), 2 * network.config.max_source_positions
    )
    steps, tail = encoder.embed(window), tail_steps(len(network.layers))
    for layer in network.layers:
        normed = layer.self_attn_layer_norm(steps.values)
        keys, values = keys_and_values(layer.self_attn, normed)
        queries = queries_of(layer.self_attn, normed[:, : FIRST_STEP + MARGIN_STEPS])
        layers.append(clusters(queries[0], keys[0, :, :-tail], values[0, :, :-tail]))
        steps = encoder.run_layers(steps, [layer])
        advance(1)
    return Pad.of_layers(layers, tail), steps


@cache
def _speech(mels: int) -> Tensor:
    """[frames, mels]"""
    samples = next(stream_audio(min(resolve_path("bundled:sample/dev").rglob("*.opus")), AudioSettings()))
    frames = torch.from_numpy(
        WhisperMel(WhisperMel.Settings(mels=mels)).extract(samples[:SAMPLE_RATE])
    ).float()
    return (frames - frames.max() + 2).clamp(min=0) + USUAL_SILENCE
