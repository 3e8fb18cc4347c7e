"""The noises, rooms and telephone line that `eval` can play a corpus through."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from kospeech.audio.augment.conditions import NoiseSettings, Surroundings
from kospeech.audio.augment.sounds import read_noises, read_rooms, synthetic_noises, synthetic_rooms
from kospeech.audio.features.samples import in_hops
from kospeech.data.store.speech import Store
from kospeech.tasks.evaluator import SYNTHETIC, EvaluationOptions


class Condition(NamedTuple):
    kind: str
    """`noise`, `rooms` or `telephone`."""
    snr: float | None
    surroundings: Surroundings
    seed: int

    @property
    def name(self) -> str:
        return self.kind if self.snr is None else f"{self.kind} at {self.snr:g} dB"

    def play(self, store: Store, row: int) -> np.ndarray:
        """A clip's own sound decides what it gets, so that is the same for any model, split or SNR."""
        samples = store.read_audio(row)
        rng = np.random.default_rng([self.seed, *store.digests(np.array([row])).view(np.uint64).tolist()])
        hops = torch.from_numpy(in_hops(samples))
        played = self.surroundings.draw(np.array([len(hops)]), [rng]).apply(hops[None])
        return played[0, : len(samples)].numpy()


def conditions_for(options: EvaluationOptions, store: Store) -> Iterator[Condition]:
    seed = options.seed
    if options.noise:
        if options.noise == SYNTHETIC:
            noises = synthetic_noises(store.read_audio, len(store), seed)
        else:
            noises = read_noises([options.noise], "--noise", NoiseSettings().max_minutes)
        for snr in options.snrs:
            yield Condition("noise", snr, Surroundings(noises=noises, noise_chance=1, snr=(snr, snr)), seed)
    if options.rooms:
        rooms = (
            synthetic_rooms(seed) if options.rooms == SYNTHETIC else read_rooms([options.rooms], "--rooms")
        )
        yield Condition("rooms", None, Surroundings(rooms, room_chance=1), seed)
    if options.telephone:
        yield Condition("telephone", None, Surroundings(telephone_chance=1), seed)
