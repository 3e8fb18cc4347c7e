"""From a speech corpus as its user holds it to a prepared store."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kospeech.audio.features import FrontEnd
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings
from kospeech.config import flatten
from kospeech.console import say, warn
from kospeech.corpora import (
    READER_REVISION,
    Corpus,
    CorpusSettings,
    Rejection,
    Utterance,
    assign_splits,
    read_corpus,
    source_signature,
)
from kospeech.corpora.exclusions import describe_exclusions, read_exclusions
from kospeech.corpora.notations import decide_notations
from kospeech.data.batches.subsets import apply_exclusions, limit_hours
from kospeech.data.prepare.arrays import ensure_features, features_folder, stored_features
from kospeech.data.prepare.extraction import Clip, Extraction
from kospeech.data.prepare.preparation import PREPARE_AGAIN, Preparation
from kospeech.data.prepare.rejections import Losses, lost_seconds
from kospeech.data.prepare.reuse import SAME_SOUND_SINCE, EarlierStore
from kospeech.data.prepare.suggestions import suggest_aligning, suggest_pcm_rate
from kospeech.data.settings import DataSettings
from kospeech.data.store.base import REJECTED, short_hash
from kospeech.data.store.speech import (
    FILES,
    VERSION,
    Origin,
    Store,
    StoredUtterance,
    write_store,
)
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import write_json_lines
from kospeech.text.notation import NotationSettings, normalize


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
        return short_hash(VERSION, self.names, self.signature, settings, READER_REVISION)

    def open(self, out: Path | None = None, guard: OutputGuard | None = None) -> Store:
        _ = self.audio.one_channel  # Or else every clip would be rejected for it.
        return super().open(out, guard)

    def accept(self, prepared: Store) -> Store:
        fingerprint = self.data.resumed_fingerprint
        if fingerprint and Store.is_at(earlier := _superseded_folder(prepared.folder, fingerprint)):
            say(f"This run keeps the labels that it began with, in {earlier}.")
            prepared = Store.open(earlier)
        given = {"data": self.data, "audio": self.audio}
        reading = dict.fromkeys(self.data.KEYED_ONLY_IF_SET) | prepared.origin.reading
        del reading["exclude"]
        apply_exclusions(prepared, self.data.exclude)
        used = dict(flatten({"data": reading, "audio": prepared.audio.model_dump()}))
        for section, settings in given.items():
            for key, value in flatten(settings.model_dump(mode="json", exclude_unset=True), f"{section}."):
                if value != used.get(key, value):
                    warn(f"{key}={value} has no effect: {prepared.folder} was prepared with {used[key]}.")
        return prepared

    def differs_only_by_reader(self, store: Store) -> bool:
        return store.reader < READER_REVISION and self._has_same_source(store)

    def build(self, folder: Path, guard: OutputGuard) -> None:
        _ = self.key  # It lists every file, which should not be done while the corpus is in memory too.
        corpus = read_corpus(self.sources, self.data)
        with Store.place(folder).building(self.key, FILES, guard) as work:
            self._write(corpus, work, self._earlier_store(folder))
            self._keep_if_read_otherwise(folder, Store(work))

    def finish(self, store: Store) -> None:
        origin = store.origin
        losses = Losses(
            sum(origin.rejected.values()), len(store), origin.rejected_seconds, origin.rejected_share
        )
        losses.check(self.data.max_rejected, store.folder / REJECTED)
        if self.front_end and stored_features(store, self.front_end) is None:
            ensure_features(store, self.front_end, self.data.threads, self._earlier_store(store.folder))

    def source_has_changed(self, store: Store) -> bool:
        with suppress(KospeechError):
            signature = source_signature(
                list(map(Path, store.sources)), CorpusSettings(**store.origin.reading)
            )
            return bool(store.sources) and not _was_made_from(store.origin, signature, self.data.max_hours)
        return False

    def warn_if_stale(self, store: Store, wait_seconds: float | None = None) -> None:
        if store.origin.signature:
            super().warn_if_stale(store, wait_seconds)
        if store.folder in self.sources and store.reader < READER_REVISION:
            warn(
                f"{store.folder} was prepared by an earlier release, and may hold misread or old labels. "
                f"{PREPARE_AGAIN}"
            )

    def _has_same_source(self, store: Store) -> bool:
        """Whether a store was made from these very files, with these settings."""
        origin, notations = store.origin, (self.notation.plain(), self.notation.without_auto().plain())
        asked = self.names, self.data.reading(), self.audio.plain()
        is_asked = (
            asked == (origin.sources, origin.reading, store.audio.plain()) and origin.notation in notations
        )
        return is_asked and _was_made_from(origin, self.signature, self.data.max_hours)

    def _keep_if_read_otherwise(self, folder: Path, new: Store) -> None:
        """Runs on the store in `folder` must stay resumable when it is only our readers that have changed."""
        with suppress(KospeechError):
            old = Store(folder)
            if self._has_same_source(old) and old.fingerprint != new.fingerprint:
                Store.place(folder).copy_to(kept := _superseded_folder(folder, old.fingerprint))
                say(f"The labels are now read differently. {kept} keeps the old ones for runs that resume.")

    def _earlier_store(self, target: Path) -> EarlierStore | None:
        """At `target` or beside it in the cache, the newest store that read the same audio alike."""
        beside = (path for path in target.parent.iterdir() if path.name.startswith(self.prefix))
        folders = beside if target.name == f"{self.prefix}{self.key}" else [target]
        for folder in sorted(filter(Store.is_at, folders), key=lambda path: -path.stat().st_mtime):
            with suppress(KospeechError):  # A damaged one has nothing to offer.
                store = Store(folder)
                features = stored_features(store, self.front_end) if self.front_end else None
                is_alike = (store.sources, store.audio.plain()) == (self.names, self.audio.plain())
                if is_alike and store.reader >= SAME_SOUND_SINCE and (features or not self.front_end):
                    say(f"Taking the clips that have not changed from {folder}")
                    return EarlierStore(store, features)
        return None

    def _choose(self, corpus: Corpus) -> tuple[list[Utterance], float]:
        """The utterances to decode, and how many each stands for. They are taken out of `corpus`."""
        corpus.notes += decide_notations(corpus.utterances, self.notation)
        # The splits are drawn first, so that a list of exclusions does not move other clips between them.
        chosen, corpus.utterances = assign_splits(corpus.utterances, self.data), []
        count = len(chosen := _without_excluded(chosen, self.data.exclude, corpus.notes))
        chosen, readable = limit_hours(chosen, self.data.max_hours, self.audio), []
        for utterance in chosen:
            try:
                if (written_in := utterance.written_in) and not _is_plain(utterance, self.notation):
                    utterance = replace(
                        utterance, raw_text=written_in.rewrite(utterance.raw_text, self.notation)
                    )
                _text(utterance, self.notation)
                readable.append(utterance)
            except UnusableUtterance as problem:
                corpus.rejections.append(_rejection(utterance, problem))
        return readable, count / len(chosen)

    def _write(self, corpus: Corpus, folder: Path, earlier: EarlierStore | None) -> None:
        given_splits = {utterance.split or "train" for utterance in corpus.utterances}
        (readable, scale), rejections = self._choose(corpus), corpus.rejections
        work = features_folder(folder, self.front_end) if self.front_end else folder / "features-none"
        locators = [utterance.audio for utterance in readable]
        extraction = Extraction(work, self.key, locators, self.audio, self.front_end, earlier)
        clips = extraction.run(self.data.threads)
        rejections += [
            _rejection(one, clip) for one, clip in zip(readable, clips, strict=True) if clip.reason
        ]
        rows = np.flatnonzero([not clip.reason for clip in clips])
        kept = [readable[row] for row in rows]

        def entries(every: int = 1) -> Iterator[StoredUtterance]:
            """They are made as they are needed, because a list of them would double the memory."""
            return (_entry(readable[row], self.notation, clips[row]) for row in rows[::every])

        seconds = lost_seconds(rejections, (one.audio for one in kept), self.audio, self.data.threads)
        write_json_lines(folder / REJECTED, map(Rejection.to_json, rejections, seconds))
        kept_seconds = sum(clip.samples for clip in clips) / SAMPLE_RATE * scale
        losses = Losses(
            len(rejections), len(kept), sum(seconds), sum(seconds) / (sum(seconds) + kept_seconds or 1)
        )
        advice = list(suggest_pcm_rate(list(entries(len(kept) // 10_000 + 1)), self.audio))
        advice += suggest_aligning(rejections)
        try:
            losses.check(self.data.max_rejected, folder / REJECTED, rejections, [*corpus.notes[:3], *advice])
        except KospeechError:
            extraction.clean_up()  # The cause may pass, so the next run must try the clips again.
            raise
        extraction.write_index(clips, rows)
        numbers = {name: number for number, name in enumerate(dict.fromkeys(one.source for one in kept))}
        origin = Origin(
            key=self.key,
            sources=self.names,
            reading=self.data.reading(),
            layouts=corpus.layouts,
            notes=[*corpus.notes, *advice],
            notation=self.notation.plain(),
            audio=self.audio.plain(),
            drawn_splits=sorted({one.split or "train" for one in kept} - given_splits),
            pronunciation_only=any(utterance.pronunciation_only for utterance in readable),
            rejected=dict(Counter(rejection.split or "" for rejection in rejections)),
            reader=READER_REVISION,
            signature=self.signature,
            rejected_share=losses.share,
            rejected_seconds=losses.seconds,
            drafts=dict(Counter(one.split or "train" for one in kept if one.is_draft)),
            source_names=list(numbers),
            plain_rows=sum(_is_plain(one, self.notation) for one in kept),
            knows_pair_order=any(one.written_in and one.written_in.pair_order for one in kept),
        )
        stamps, sources = (clips[row].stamp for row in rows), (numbers[one.source] for one in kept)
        write_store(folder, entries(), origin, stamps, sources)
        extraction.clean_up()


def _without_excluded(utterances: list[Utterance], path: str | None, notes: list[str]) -> list[Utterance]:
    if not path:
        return utterances
    listed = read_exclusions(path)
    notes.append(describe_exclusions(listed, [one.id for one in utterances if one.id in listed]))
    if not (kept := [one for one in utterances if one.id not in listed]):
        raise KospeechError(f"data.exclude: {path} lists every clip of the corpus.")
    return kept


def _superseded_folder(folder: Path, fingerprint: str) -> Path:
    return folder / f"superseded.{fingerprint[:12]}"


def _was_made_from(origin: Origin, signature: str, max_hours: float | None) -> bool:
    """Whether a store's source had this signature. One that recorded none has it within its key."""
    if origin.signature is not None:
        return origin.signature == signature
    settings = origin.reading, max_hours, origin.audio, origin.notation
    return origin.key == short_hash(VERSION, origin.sources, signature, settings)


def _is_plain(utterance: Utterance, notation: NotationSettings) -> bool:
    """Under any other notation than `auto`, a plain set of the catalogue is rewritten to suit that."""
    return utterance.plain and notation.notation == "auto"


def _text(utterance: Utterance, notation: NotationSettings) -> str:
    is_plain = _is_plain(utterance, notation)
    return normalize(utterance.raw_text, notation.for_plain_text() if is_plain else notation)


def _entry(utterance: Utterance, notation: NotationSettings, clip: Clip) -> StoredUtterance:
    return StoredUtterance(
        id=utterance.id,
        split=utterance.split or "train",
        audio=utterance.audio,
        duration=clip.samples / SAMPLE_RATE,
        raw_text=utterance.raw_text,
        text=_text(utterance, notation),
        speaker=utterance.speaker,
        digest=clip.digest,
        plain=_is_plain(utterance, notation),
    )


def _rejection(utterance: Utterance, problem: UnusableUtterance | Clip) -> Rejection:
    audio = utterance.audio
    return Rejection(utterance.id, str(audio), problem.reason, problem.detail, utterance.split, audio)
