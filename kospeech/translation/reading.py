"""Pairs from line-aligned files, and from the two sides of a speech corpus's transcripts."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kospeech.corpora import Rejection, Utterance, assign_splits, read_corpus
from kospeech.corpora.notations import decide_notations
from kospeech.corpora.splits import split_of_folder
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.text import read_text
from kospeech.text.notation import NotationSettings, normalize
from kospeech.translation.settings import PairSettings
from kospeech.translation.store import PairCorpus, SentencePair

LineFiles = dict[str, tuple[Path, Path]]
"""The source and the target of each split."""

_KNOWN_DIRECTIONS = ("src", "tgt"), ("src", "trg"), ("source", "target"), ("spoken", "written")
_OF_SPEECH_CORPORA = {"trn", "txt", "csv", "tsv", "xlsx", "json", "jsonl", "zip", "scp"}


def find_line_files(folder: Path, data: PairSettings) -> LineFiles | None:
    """None if `folder` holds none, and so may be a speech corpus."""
    files: dict[str, dict[str, Path]] = defaultdict(dict)
    unwanted = _OF_SPEECH_CORPORA - {data.source, data.target}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        stem, ending = path.name.partition(".")[0].lower(), ending_of(path)
        split = path.is_file() and ending and ending not in unwanted and split_of_folder(stem)
        if split and (other := files[split].setdefault(ending, path)) != path:
            raise KospeechError(f"{other} and {path} are both of the split {split}. Move one away.")
    direction = _direction({ending for endings in files.values() for ending in endings}, data, folder)
    if direction is None:
        return None
    found = {}
    for split, by_ending in files.items():
        paths = [by_ending[ending] for ending in direction if ending in by_ending]
        if len(paths) == 1:
            raise KospeechError(f"{paths[0]} has no partner. Each split needs .{' and .'.join(direction)}.")
        if paths:
            found[split] = paths[0], paths[1]
    if not found:
        raise KospeechError(f"{folder} has no train.{' and train.'.join(direction)}. Check data.source.")
    return found


def looks_line_aligned(path: Path) -> bool:
    stem, ending = path.name.partition(".")[0], ending_of(path)
    return bool(split_of_folder(stem)) and ending.isalpha() and ending not in _OF_SPEECH_CORPORA


def ending_of(path: Path) -> str:
    return path.name.lower().partition(".")[2].removesuffix(".txt")  # Which Notepad adds to train.ko.


def _direction(endings: set[str], data: PairSettings, folder: Path) -> tuple[str, str] | None:
    source, target = data.source, data.target
    if source and source == target:
        raise KospeechError(f"data.source and data.target are both '{source}'. Name two endings.")
    if source and target:
        return source, target
    others = sorted(endings - {source, target})
    if (source or target) and len(others) == 1:
        return source or others[0], target or others[0]
    if not (source or target):
        known = next((pair for pair in _KNOWN_DIRECTIONS if endings.issuperset(pair)), None)
        if known or len(others) < 2:
            return known
    raise KospeechError(
        f"The files in {folder} end in: {', '.join(sorted(endings)) or 'nothing known'}. Say which way to "
        "translate, with data.source=ENDING data.target=ENDING."
    )


def read_line_files(files: LineFiles, encoding: str | None) -> PairCorpus:
    """Line N of `train.SRC` goes with line N of `train.TGT`."""
    corpus = PairCorpus({split: [] for split in files})
    for split, paths in files.items():
        for number, texts in enumerate(zip(*_aligned_lines(*paths, encoding), strict=True), 1):
            if all(texts):
                corpus.splits[split].append(SentencePair(f"{split}-{number}", *texts))
            elif any(texts):
                empty, detail = str(paths[texts.index("")]), f"line {number} is blank, and its partner is not"
                corpus.rejections.append(Rejection(f"{split}-{number}", empty, "empty side", detail, split))
    return corpus


def _aligned_lines(source: Path, target: Path, encoding: str | None) -> list[list[str]]:
    """Blank lines keep their place, but those that only pad out the end of a file do not count."""
    sides = [read_text(path, encoding).removesuffix("\n").split("\n") for path in (source, target)]
    sides = [[" ".join(line.split()) for line in lines] for lines in sides]
    if len(sides[0]) != len(sides[1]):
        for lines in sides:
            while lines and not lines[-1]:
                lines.pop()
    if len(sides[0]) != len(sides[1]):
        raise KospeechError(
            f"{source} has {len(sides[0]):,} lines, but {target} has {len(sides[1]):,}. Each line of one "
            "must go with the same line of the other."
        )
    return sides


def read_transcript_pairs(sources: list[Path], data: PairSettings, text: NotationSettings) -> PairCorpus:
    """Pronunciation → spelling, in the splits that a recogniser gets from the corpus. No audio is decoded."""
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
            pair = SentencePair(one.id, _side(one, spoken), _side(one, written))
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


def _side(one: StoredUtterance | Utterance, notation: NotationSettings) -> str:
    raw = one.raw_text
    if one.plain:
        return normalize(raw, notation.for_plain_text())
    written_in = one.written_in if isinstance(one, Utterance) else None
    return normalize(written_in.rewrite(raw, notation) if written_in else raw, notation)
