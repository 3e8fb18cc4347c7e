"""From a speech corpus as its user holds it to a prepared store."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kospeech import corpora
from kospeech.audio.features import FrontEnd
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings
from kospeech.config import flatten
from kospeech.console import say, warn
from kospeech.corpora import READER_REVISION, Corpus, Rejection, Utterance, source_signature
from kospeech.corpora.notations import decide_notations
from kospeech.data.batches.subsets import apply_exclusions, limit_hours, without_excluded
from kospeech.data.prepare.arrays import ensure_features, features_folder, stored_features
from kospeech.data.prepare.extraction import EarlierStore, Extraction
from kospeech.data.prepare.preparation import PREPARE_AGAIN, Preparation, ignored_settings
from kospeech.data.prepare.rejections import Losses, lost_seconds, suggest_aligning, suggest_pcm_rate
from kospeech.data.settings import DataSettings
from kospeech.data.store.speech import Origin, Store, StoredUtterance, write_store
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import write_json_lines
from kospeech.formats.stores import REJECTED, SPEECH_FILES, source_key
from kospeech.text.notation import NotationSettings, normalize

SAME_SOUND_SINCE = 4
"""The first revision of the readers that took the same samples from every file as today's do."""


class SpeechPreparation(Preparation[Store]):
    store_class = Store
    data: DataSettings

    def __init__(
        self, data: DataSettings, audio: AudioSettings, notation: NotationSettings, front_end: FrontEnd
    ) -> None:
        super().__init__(data)
        self.audio, self.front_end = audio, front_end if data.store_features else None
        # The unit is left out, as it changes nothing but labels.
        self.notation = NotationSettings(**notation.model_dump(include=set(NotationSettings.model_fields)))

    @cached_property
    def signature(self) -> str:
        return source_signature(self.sources, self.data)

    @cached_property
    def key(self) -> str:
        settings = self.data.reading(), self.data.max_hours, self.audio.plain(), self.notation.plain()
        return source_key(self.names, self.signature, settings, READER_REVISION)

    def open(self, out: Path | None = None, guard: OutputGuard | None = None) -> Store:
        _ = self.audio.one_channel  # Or else every clip would be rejected for it.
        return super().open(out, guard)

    def accept(self, prepared: Store) -> Store:
        fingerprint = self.data.resumed_fingerprint
        if fingerprint and Store.is_at(earlier := _superseded_folder(prepared.folder, fingerprint)):
            say(f"This run keeps the labels that it began with, in {earlier}.")
            prepared = Store.open(earlier)
        apply_exclusions(prepared, self.data.exclude)
        reading = dict.fromkeys(self.data.KEYED_ONLY_IF_SET) | prepared.origin.reading
        used = dict(flatten({"data": reading, "audio": prepared.audio.model_dump()}))
        del used["data.exclude"]
        for key, value in ignored_settings(used, data=self.data, audio=self.audio):
            warn(f"{key}={value} has no effect: {prepared.folder} was prepared with {used[key]}.")
        return prepared

    def differs_only_by_reader(self, store: Store) -> bool:
        return store.reader < READER_REVISION and self._has_same_source(store)

    def build(self, folder: Path, guard: OutputGuard) -> None:
        _ = self.key  # It lists every file, which should not be done while the corpus is in memory too.
        corpus = corpora.read_corpus(self.sources, self.data)
        with Store.building(folder, self.key, SPEECH_FILES, guard) as work:
            self._write(corpus, work, self._earlier_store(folder))
            self._keep_if_read_otherwise(folder, Store(work))

    def finish(self, store: Store) -> None:
        origin, rejected = store.origin, sum(store.origin.rejected.values())
        losses = Losses(rejected, len(store), origin.rejected_seconds, origin.rejected_share)
        losses.check(self.data.max_rejected, store.folder)
        if self.front_end and stored_features(store, self.front_end) is None:
            ensure_features(store, self.front_end, self.data.threads, self._earlier_store(store.folder))

    def source_has_changed(self, store: Store) -> bool:
        with suppress(KospeechError):
            sources, reading = list(map(Path, store.sources)), corpora.CorpusSettings(**store.origin.reading)
            return bool(sources) and not self._was_made_from(store.origin, source_signature(sources, reading))
        return False

    def warn_if_stale(self, store: Store, wait_seconds: float | None = None) -> None:
        if store.origin.signature:
            super().warn_if_stale(store, wait_seconds)
        if store.folder in self.sources and store.reader < READER_REVISION:
            problem = "was prepared by an earlier release, and may hold misread or old labels."
            warn(f"{store.folder} {problem} {PREPARE_AGAIN}")

    def _was_made_from(self, origin: Origin, signature: str) -> bool:
        if origin.signature:
            return origin.signature == signature
        settings = origin.reading, self.data.max_hours, origin.audio, origin.notation
        return origin.key == source_key(origin.sources, signature, settings, reader=1)

    def _has_same_audio(self, store: Store) -> bool:
        return store.sources == self.names and store.audio.plain() == self.audio.plain()

    def _has_same_source(self, store: Store) -> bool:
        """Whether a store was made from these very files, with these settings."""
        origin, notations = store.origin, (self.notation.plain(), self.notation.without_auto().plain())
        is_read_alike = origin.reading == self.data.reading() and origin.notation in notations
        return is_read_alike and self._has_same_audio(store) and self._was_made_from(origin, self.signature)

    def _keep_if_read_otherwise(self, folder: Path, new: Store) -> None:
        """Runs on the store in `folder` must stay resumable when it is only our readers that have changed."""
        with suppress(KospeechError):
            if self._has_same_source(old := Store(folder)) and old.fingerprint != new.fingerprint:
                old.copy_to(kept := _superseded_folder(folder, old.fingerprint))
                say(f"The labels are now read differently. {kept} keeps the old ones for runs that resume.")

    def _earlier_store(self, target: Path) -> EarlierStore | None:
        """At `target` or beside it in the cache, the newest store that read the same audio alike."""
        beside = (path for path in target.parent.iterdir() if path.name.startswith(self.prefix))
        folders = beside if target.name == f"{self.prefix}{self.key}" else [target]
        for folder in sorted(filter(Store.is_at, folders), key=lambda path: -path.stat().st_mtime):
            with suppress(KospeechError):  # A damaged one has nothing to offer.
                store = Store(folder)
                features = stored_features(store, self.front_end) if self.front_end else None
                is_alike = self._has_same_audio(store) and store.reader >= SAME_SOUND_SINCE
                if is_alike and (features or not self.front_end):
                    say(f"Taking the clips that have not changed from {folder}")
                    return EarlierStore(store, features)
        return None

    def _choose(self, corpus: Corpus) -> tuple[list[Utterance], float]:
        """The utterances to decode, and how many each stands for. They are taken out of `corpus`."""
        corpus.notes += decide_notations(corpus.utterances, self.notation)
        # The splits are drawn first, so that a list of exclusions does not move other clips between them.
        chosen, corpus.utterances = corpora.assign_splits(corpus.utterances, self.data), []
        count = len(chosen := without_excluded(chosen, self.data.exclude, corpus.notes))
        chosen, readable = limit_hours(chosen, self.data.max_hours, self.audio), []
        for one in chosen:
            try:
                if one.written_in and not self._is_plain(one):
                    one = replace(one, raw_text=one.written_in.rewrite(one.raw_text, self.notation))
                self._text(one)
                readable.append(one)
            except UnusableUtterance as problem:
                corpus.rejections.append(_rejection(one, problem.reason, problem.detail))
        return readable, count / len(chosen)

    def _write(self, corpus: Corpus, folder: Path, earlier: EarlierStore | None) -> None:
        given_splits = {utterance.split or "train" for utterance in corpus.utterances}
        (readable, scale), rejections = self._choose(corpus), corpus.rejections
        work, locators = features_folder(folder, self.front_end), [one.audio for one in readable]
        extraction = Extraction(work, self.key, locators, self.audio, self.front_end, earlier)
        extraction.run(self.data.threads)
        for row, problem in sorted(extraction.problems.items()):
            rejections.append(_rejection(readable[row], *problem))
        rows = np.flatnonzero(extraction.clips["samples"])
        kept, clips = [readable[row] for row in rows], extraction.clips[rows]

        seconds = lost_seconds(rejections, (one.audio for one in kept), self.audio, self.data.threads)
        write_json_lines(folder / REJECTED, map(Rejection.to_json, rejections, seconds))
        all_seconds = sum(seconds) + int(clips["samples"].sum()) / SAMPLE_RATE * scale
        losses = Losses(len(rejections), len(kept), sum(seconds), sum(seconds) / (all_seconds or 1))
        every = len(kept) // 10_000 + 1
        some = self._entries(kept[::every], clips[::every])
        advice = [*suggest_pcm_rate(some, self.audio), *suggest_aligning(rejections)]
        try:
            losses.check(self.data.max_rejected, folder, rejections, [*corpus.notes[:3], *advice])
        except KospeechError:
            extraction.clean_up()  # The cause may pass, so the next run must try the clips again.
            raise

        extraction.write_index(rows)
        numbers = {name: number for number, name in enumerate(dict.fromkeys(one.source for one in kept))}
        origin = Origin(
            key=self.key,
            sources=self.names,
            reader=READER_REVISION,
            drawn_splits=sorted({one.split or "train" for one in kept} - given_splits),
            rejected=dict(Counter(rejection.split or "" for rejection in rejections)),
            reading=self.data.reading(),
            notation=self.notation.plain(),
            audio=self.audio.plain(),
            signature=self.signature,
            layouts=corpus.layouts,
            notes=[*corpus.notes, *advice],
            pronunciation_only=any(one.pronunciation_only for one in readable),
            rejected_seconds=losses.seconds,
            rejected_share=losses.share,
            drafts=dict(Counter(one.split or "train" for one in kept if one.is_draft)),
            source_names=list(numbers),
            plain_rows=sum(map(self._is_plain, kept)),
            knows_pair_order=any(one.written_in and one.written_in.pair_order for one in kept),
            default_pair_order=self.notation.order,
        )
        sources = [numbers[one.source] for one in kept]
        write_store(folder, self._entries(kept, clips), origin, clips["stamp"], sources)
        extraction.clean_up()

    def _entries(self, utterances: list[Utterance], clips: np.ndarray) -> Iterator[StoredUtterance]:
        """They are made as they are needed, because a list of them would double the memory."""
        for one, samples, digest in zip(utterances, clips["samples"], clips["digest"], strict=True):
            yield StoredUtterance(
                id=one.id,
                split=one.split or "train",
                audio=one.audio,
                duration=int(samples) / SAMPLE_RATE,
                raw_text=one.raw_text,
                text=self._text(one),
                speaker=one.speaker,
                digest=int(digest).to_bytes(8, "little", signed=True).hex(),
                plain=self._is_plain(one),
            )

    def _is_plain(self, one: Utterance) -> bool:
        """Under any other notation than `auto`, a plain set of the catalogue is rewritten to suit that."""
        return one.plain and self.notation.notation == "auto"

    def _text(self, one: Utterance) -> str:
        notation = self.notation.for_plain_text() if self._is_plain(one) else self.notation
        return normalize(one.raw_text, notation)


def _superseded_folder(folder: Path, fingerprint: str) -> Path:
    return folder / f"superseded.{fingerprint[:12]}"


def _rejection(one: Utterance, reason: str, detail: str) -> Rejection:
    return Rejection(one.id, str(one.audio), reason, detail, one.split, one.audio)
