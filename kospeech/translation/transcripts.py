"""Pronunciation → spelling pairs, from the transcripts of a speech corpus."""

from collections.abc import Sequence
from pathlib import Path

from kospeech.corpora import Rejection, Utterance, assign_splits, read_corpus
from kospeech.corpora.notations import decide_notations
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.text.notation import NotationSettings, normalize
from kospeech.translation.records import PairCorpus, SentencePair
from kospeech.translation.settings import PairSettings


def read_transcript_pairs(sources: list[Path], data: PairSettings, text: NotationSettings) -> PairCorpus:
    """No audio is decoded. The splits are those that a recogniser gets from the same corpus."""
    utterances: Sequence[StoredUtterance | Utterance]
    if len(sources) == 1 and Store.is_at(sources[0]):
        store = Store.open(sources[0])
        utterances, corpus = list(store.entries()), PairCorpus({}, [], store.origin.drawn_splits)
        text = store.notation(text)
    else:
        speech = read_corpus(sources, data)
        decide_notations(speech.utterances, NotationSettings(pair_order=text.pair_order))
        utterances, given = assign_splits(speech.utterances, data), {one.split for one in speech.utterances}
        corpus = PairCorpus({}, speech.rejections, [split for split in ("dev", "test") if split not in given])
    spoken = NotationSettings(notation="pronunciation", pair_order=text.pair_order)
    written = NotationSettings(pair_order=text.pair_order, keep_punctuation=text.keep_punctuation)
    for one in utterances:
        split = one.split or "train"
        try:
            pair = SentencePair(one.id, _read(one, spoken), _read(one, written))
        except UnusableUtterance as problem:
            corpus.rejections.append(Rejection(one.id, str(one.audio), problem.reason, problem.detail, split))
        else:
            corpus.splits.setdefault(split, []).append(pair)
    if all(pair.source == pair.target for pairs in corpus.splits.values() for pair in pairs):
        raise KospeechError(
            f"No transcript in {sources[0]} has a pair such as (3시)/(세 시), so there is nothing to learn. "
            "Give a corpus that has them, or line-aligned files such as train.src and train.tgt."
        )
    return corpus


def _read(one: StoredUtterance | Utterance, notation: NotationSettings) -> str:
    raw = one.raw_text
    if one.plain:
        return normalize(raw, notation.for_plain_text())
    written_in = one.written_in if isinstance(one, Utterance) else None
    return normalize(written_in.rewrite(raw, notation) if written_in else raw, notation)
