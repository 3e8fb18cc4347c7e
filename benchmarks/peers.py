"""Lhotse and SpeechBrain, set up as well as we know how. They need `pip install '.[peers]'`."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kospeech.data import Lengths, Plan
from kospeech.hardware import autocast


def lhotse_planner(lengths: Lengths, max_seconds: float, buckets: int) -> Callable[[int], Plan]:
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    cuts = CutSet(
        [MonoCut(str(row), 0, frames / 100, 0) for row, frames in enumerate(lengths.source.tolist())]
    )
    with warnings.catch_warnings(action="ignore"):  # It would rather read the cuts lazily, which is slower.
        sampler = DynamicBucketingSampler(
            cuts, max_duration=max_seconds, num_buckets=buckets, shuffle=True, buffer_size=100_000
        )

    def plan(epoch: int) -> Plan:
        sampler.set_epoch(epoch)
        return [np.array([int(cut.id) for cut in batch]) for batch in sampler]

    return plan


def speechbrain_planner(lengths: Lengths, max_seconds: float, buckets: int) -> Callable[[int], Plan]:
    """Its own boundaries would spend most buckets on lengths that no clip has, so it is given better ones."""
    from speechbrain.dataio.sampler import DynamicBatchSampler

    seconds = lengths.source / 100
    boundaries = np.geomspace(seconds.min(), seconds.max() + 1e-3, buckets + 1)[1:].tolist()
    sampler = DynamicBatchSampler(
        range(len(seconds)), max_seconds, bucket_boundaries=boundaries, lengths_list=seconds.tolist()
    )

    def plan(epoch: int) -> Plan:
        sampler.set_epoch(epoch)
        return [np.array(batch) for batch in sampler]

    return plan


class SpeechBrainLas(nn.Module):
    """Its CRDNN and attentional RNN decoder, at the size of `las_kospeech.yaml`.

    It has the options that make it fastest: pooling over time in each block, unpacked LSTMs, dot-product
    attention and fused Adam. Its features are computed from the audio in every step, as its recipes do.
    """

    def __init__(self, vocabulary: int = 2040) -> None:
        from speechbrain.lobes.features import Fbank
        from speechbrain.lobes.models.CRDNN import CRDNN
        from speechbrain.nnet.RNN import LSTM, AttentionalRNNDecoder
        from speechbrain.processing.features import InputNormalization

        super().__init__()
        self.features, self.normalize = Fbank(n_mels=80), InputNormalization("sentence")
        self.encoder = CRDNN(
            input_size=80,
            cnn_channels=[64, 128],
            using_2d_pooling=True,
            rnn_class=LSTM,
            rnn_layers=3,
            rnn_neurons=512,
            dnn_blocks=0,
            dropout=0.3,
        )
        self.embedding = nn.Embedding(vocabulary, 512)
        self.decoder = AttentionalRNNDecoder(
            "lstm", "keyvalue", 1024, 1024, 2, 1024, 512, re_init=False, dropout=0.3
        )
        self.output = nn.Linear(1024, vocabulary)
        self.optimizer = torch.optim.Adam(self.parameters(), 1e-4, fused=True)

    def update(self, paths: list[Path], labels: list[np.ndarray], precision: str) -> None:
        from speechbrain.nnet.losses import nll_loss
        from speechbrain.utils.data_utils import batch_pad_right

        device = self.output.weight.device
        clips = [torch.from_numpy(np.fromfile(path, "<i2")) / 32768 for path in paths]
        samples, shares = (tensor.to(device) for tensor in batch_pad_right(clips))
        ended = [torch.tensor([*ids, 0]) for ids in labels]
        targets, target_shares = (tensor.to(device) for tensor in batch_pad_right(ended))
        features = self.normalize(self.features(samples), shares)
        with autocast(device, precision):
            states, _ = self.decoder(self.embedding(targets.roll(1, 1)), self.encoder(features), shares)
            log_probs = self.output(states).float().log_softmax(-1)
        nll_loss(log_probs, targets, target_shares, label_smoothing=0.1).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
