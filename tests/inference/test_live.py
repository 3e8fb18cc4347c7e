"""All in one file, because they share a model that takes a while to train."""

import io
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import sherpa_onnx
import soundfile
import soxr
import torch
from rapidfuzz.distance import Levenshtein

import kospeech
from kospeech import KospeechError
from kospeech.audio.io.piped import read_pipe
from kospeech.audio.io.settings import AudioSettings
from kospeech.cli import main
from kospeech.decoding.search import collapse
from kospeech.inference.live.segments import OpenSegment
from kospeech.text.characters import JamoTokenizer
from kospeech.text.hangul import from_jamo, is_syllable
from tests.support import NO_DROPOUT, Run, clips_in

GREEDY, LIVE, NO_PAUSES = "decode.search=ctc_greedy", "decode.chunk_seconds=0.32", "decode.pause_seconds=99"


@pytest.fixture(scope="module")
def model(corpus, tmp_path_factory):
    """It has learnt the training split by heart."""
    encoder = "model.encoder={name: streaming_conformer, size: 48, layers: 1, expansion: 2, window: 8}"
    run = Run(tmp_path_factory.mktemp("live") / "run", corpus, encoder, *NO_DROPOUT)
    plain = "dataset.augment_ratio=0", "decode.max_tokens_per_second=30", "criterion.ctc_weight=0.9"
    budget = "train.max_updates=250", "train.eval_every=250", "train.checkpoint_every=250"
    quick = "optimizer={name: muon, lr: 1e-2}", "batching.max_seconds=12", "train.precision=fp32"
    run.train("features={name: live_mel, mels: 40}", "model.subsampler.channels=8", *plain, *budget, *quick)
    return run.last


@pytest.fixture(scope="module")
def clips(corpus):
    return clips_in(corpus / "train", 6)


@pytest.fixture(scope="module")
def talk(clips):
    """Three clips, with two seconds after each."""
    return np.concatenate([np.pad(clip, (0, 32000)) for clip in clips[:3]])


def updates(stream, samples, cuts=()):
    return [*map(stream.feed, np.split(samples, cuts)), stream.finish()]


def finals(stream, samples, cuts=()):
    return [segment for update in updates(stream, samples, cuts) for segment in update.finals]


def texts(segments):
    return [segment.text for segment in segments]


def watched(backend):
    """A list that gains the steps and the caches of each chunk."""
    chunks, encode = [], backend.encode_chunk
    backend.encode_chunk = lambda *inputs: chunks.append(encode(*inputs)) or chunks[-1]
    return chunks


@pytest.mark.parametrize("seed", range(12))
def test_a_stream_gives_the_scores_and_the_text_of_one_masked_pass(model, clips, seed):
    rng = np.random.default_rng(seed)
    chunk = rng.choice([0.04, 0.12, 0.32, 0.64, 1.0])
    clip = np.concatenate(clips[seed % 5 :][:2])[: rng.integers(1, 70_000) if seed else 100]
    recognizer = kospeech.load(model, f"decode.chunk_seconds={chunk}", NO_PAUSES, "decode.beam=2")
    chunks, speech = watched(recognizer.backend), recognizer.backend
    cuts = np.sort(rng.integers(0, [len(clip)] * 20 + [min(len(clip), 300)] * 3))
    heard = texts(finals(recognizer.stream(), clip, cuts))
    (whole,) = recognizer.backend.recognize([clip])
    with torch.no_grad():
        live, masked = (
            speech.heads["ctc"](steps).log_softmax(-1)
            for steps in (torch.cat([steps for steps, _ in chunks]), whole.steps)
        )
    torch.testing.assert_close(live, masked, atol=1e-4, rtol=0)
    assert "".join(heard) == speech.tokenizer.decode(whole.hypotheses[0].ids)


def test_partial_text_grows_in_whole_syllables_and_becomes_final_segments_in_order(model, clips, talk):
    recognizer = kospeech.load(model, "decode.chunk_seconds=0.16", GREEDY)
    said = updates(recognizer.stream(), talk, range(800, len(talk), 800))
    partials = {update.partial for update in said}
    assert len(partials) > 10
    assert all(is_syllable(letter) or letter.isascii() for text in partials for letter in text)
    ended = [(update.seconds, segment) for update in said for segment in update.finals]
    assert len(ended) >= 2
    assert ended[0][1].text.startswith(recognizer.backend.decode(clips[:1])[0].text[:5])
    for seconds, segment in ended:
        assert segment.text == " ".join(word.text for word in segment.words)
        assert segment.start < segment.end <= round(seconds, 3)
    assert all(one.end <= other.start for (_, one), (_, other) in pairwise(ended))


def test_a_stream_keeps_no_more_after_minutes_than_after_seconds(model, talk):
    recognizer = kospeech.load(model, "decode.chunk_seconds=1", GREEDY, NO_PAUSES)
    chunks, stream, kept = watched(recognizer.backend), recognizer.stream(), []
    for piece in [talk] * 8 + [np.zeros(60 * 16000)]:
        stream.feed(piece)
        kept.append(len(stream._listener._open._steps))
    assert max(kept) * 0.04 <= recognizer.backend.max_seconds
    assert len({sum(cache.numel() for cache in caches) for _, caches in chunks}) == 1


@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_a_pause_ends_a_segment_and_silence_alone_makes_none(chunk):
    tokenizer = JamoTokenizer.fit(["가 나"], None)
    quiet, ended = [len(tokenizer)], []
    path = [
        *quiet * 30,
        *tokenizer.encode("가"),
        *quiet * 9,
        *tokenizer.encode("나 "),
        *quiet * 9,
        *tokenizer.encode("다"),
        *quiet * 30,
    ]
    segment = OpenSegment(tokenizer, pause_steps=10, most_steps=200)
    for steps in torch.tensor(path).split(chunk):
        segment.add(steps, np.eye(len(tokenizer) + 1)[steps.tolist()])
        ended += segment.take_ended(is_last=False)
    assert [tokenizer.decode(collapse(one.steps.tolist(), *quiet)) for one in ended] == ["가나", "다"]
    assert all(one.steps.tolist() == path[one.first :][: len(one.steps)] for one in ended)
    assert list(segment.take_ended(is_last=True)) == []


def test_with_no_pause_a_segment_ends_between_two_words():
    tokenizer = JamoTokenizer.fit(["가 나"], None)
    path, blank = tokenizer.encode("가나 다라마 바사아자차"), len(tokenizer)
    path[-3:-3] = [blank] * 3
    segment = OpenSegment(tokenizer, pause_steps=10, most_steps=len(path))
    segment.add(torch.tensor(path), np.eye(blank + 1)[path])
    (ended,) = segment.take_ended(is_last=False)
    assert (tokenizer.decode(ended.steps.tolist()), segment.text()) == ("가나 다라마", "바사아자차")


def test_streams_on_several_threads_do_not_disturb_each_other(model, clips):
    recognizer = kospeech.load(model, "decode.beam=2")

    def hear(clip):
        return texts(finals(recognizer.stream(), clip, range(0, len(clip), 1000)))

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(hear, clips)) == list(map(hear, clips))


def test_a_hot_word_changes_the_partial_and_the_final_text(model, clips, tmp_path):
    plain = finals(kospeech.load(model, "decode.beam=4").stream(), clips[0])[0]
    wanted = plain.words[0].text[:-1] + "퀭"
    (tmp_path / "words.txt").write_text(f"{wanted}\t10", "utf-8")
    favoured = kospeech.load(model, "decode.beam=4", f"decode.hotwords={tmp_path / 'words.txt'}")
    said = updates(favoured.stream(), np.tile(clips[0], 2), range(0, 30_000, 1000))
    assert any(wanted in update.partial for update in said)
    assert wanted in next(update for update in said if update.finals).finals[0].text


def test_pieces_of_any_type_rate_and_size_are_heard_alike(model, clips):
    recognizer, clip = kospeech.load(model, GREEDY), soxr.resample(clips[0], 16000, 44100)
    pcm = np.rint(clip * 32767).astype("<i2")
    wanted = texts(finals(recognizer.stream(44100), pcm))
    assert wanted
    for samples in (np.stack([pcm, pcm], 1), pcm.astype(np.int32) << 16, pcm / 32768):
        assert texts(finals(recognizer.stream(44100), samples, [0, 1, 3, 5000])) == wanted
    stream = recognizer.stream(44100)
    said = [
        stream.feed(piece) for piece in torch.from_numpy(pcm)[None].tensor_split([0, 0, 5, 9000, 9000], 1)
    ]
    assert texts(one for update in [*said, stream.finish()] for one in update.finals) == wanted
    assert said[-1].seconds == pytest.approx(len(pcm) / 44100)
    stream, data = recognizer.stream(), pcm.tobytes()
    said = [stream.feed(data[start : start + 777], 44100) for start in range(0, len(data), 777)]
    assert texts(one for update in [*said, stream.finish()] for one in update.finals) == wanted


def test_a_refused_piece_does_no_harm_and_a_finished_stream_takes_no_more(model, clips):
    recognizer = kospeech.load(model, GREEDY)
    stream = recognizer.stream()
    wrong = [
        np.full(9, np.nan),
        np.full(9, 3e4),
        np.full(9, 30_000, np.int32),
        "a.wav",
        encoded(clips[0], form="WAV"),
    ]
    for piece, rate in [*((piece, None) for piece in wrong), (clips[0], 16)]:
        with pytest.raises(KospeechError):
            stream.feed(piece, rate)
    assert finals(stream, clips[0]) == finals(recognizer.stream(), clips[0])
    assert stream.finish().finals == recognizer.stream().finish().finals == []
    with pytest.raises(KospeechError, match="finished"):
        stream.feed(clips[0])


def test_eval_scores_what_a_live_user_gets(model, corpus, cli, tmp_path):
    settings = LIVE, "decode.pause_seconds=0.12"
    assert "chunk_seconds 0.32" in cli("eval", "--checkpoint", model, "--out=out", *settings).out
    scored = [json.loads(line) for line in (tmp_path / "out/test.jsonl").read_text("utf-8").splitlines()]
    recognizer = kospeech.load(model, *settings)
    live = [" ".join(texts(finals(recognizer.stream(), clip))) for clip in clips_in(corpus / "test")]
    assert sorted(line["hypothesis"] for line in scored) == sorted(live)


def test_a_model_that_cannot_hear_chunks_names_the_recipe_that_can(learnt, cli):
    assert "streaming_small" in cli("eval", LIVE, "--checkpoint", learnt.best, status=2).err


@pytest.fixture
def pipe(monkeypatch):
    def give(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))

    return give


def encoded(samples, rate=16000, form="RAW", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=form)
    return file.getvalue()


def test_the_command_prints_finals_or_events_from_pcm_wav_or_a_file(model, talk, cli, pipe, tmp_path):
    command, wav = ("transcribe", "--checkpoint", model, "--stream"), encoded(talk, form="WAV")
    wanted = texts(finals(kospeech.load(model).stream(), np.frombuffer(wav[44:], "<i2")))
    pipe(wav[44:] + b"\x00")
    assert cli(*command, "-").out.splitlines() == wanted
    (tmp_path / "talk.wav").write_bytes(wav)
    assert cli(*command, "talk.wav").out.splitlines() == wanted
    pipe(b"RIFF\xff\xff\xff\xff" + wav[8:36] + b"LIST\x02\x00\x00\x00..data\xff\xff\xff\xff" + wav[44:])
    events = list(map(json.loads, cli(*command, "-", "--json", "audio.pcm_rate=8000").out.splitlines()))
    assert [event["text"] for event in events if event["event"] == "final"] == wanted
    assert events[0].keys() == {"event", "seconds", "text", "settled"}


@pytest.mark.parametrize(
    ("form", "subtype", "encoding"),
    [("WAVEX", "PCM_16", "s16le"), ("WAV", "ULAW", "mulaw"), ("WAV", "FLOAT", "f32le")],
)
def test_a_wav_header_describes_the_pipe_whatever_length_it_declares(form, subtype, encoding):
    wav = encoded(samples := np.full((10, 2), 0.5), 8000, form, subtype)
    audio, pieces = read_pipe(io.BufferedReader(io.BytesIO(b"RIFF" + bytes(4) + wav[8:])), AudioSettings())
    assert (audio.pcm, b"".join(pieces)) == ((8000, encoding, 2), encoded(samples, subtype=subtype))


def test_a_clip_with_a_pause_still_has_alternatives(model, talk):
    (segment,) = kospeech.load(model, LIVE, "decode.beam=3").backend.decode([talk], nbest=2)
    assert segment.text == segment.alternatives[0].text != segment.alternatives[1].text


def test_the_command_warns_if_it_heard_nothing(model, cli, pipe, monkeypatch):
    monkeypatch.setattr(OpenSegment, "take_ended", lambda *_, is_last: ())
    pipe(bytes(32000))
    assert "No speech was heard in 1.0 s" in cli("transcribe", "--checkpoint", model, "--stream", "-").err


def test_ctrl_c_keeps_the_last_words(model, clips, cli, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def pieces():
        yield encoded(clips[0])
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("kospeech.cli.live.read_pipe", lambda _, audio: (audio, pieces()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    printed = cli("transcribe", "--checkpoint", model, "--stream", "-", status=130).out
    assert (
        printed.splitlines()
        == texts(finals(kospeech.load(model).stream(), np.frombuffer(encoded(clips[0]), "<i2")))
        != []
    )


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (encoded(np.zeros(99), form="FLAC"), ["--stream", "-"], "ffmpeg"),
        (encoded(np.zeros(99), form="WAV", subtype="PCM_24"), ["--stream", "-"], "24 bit"),
        (encoded(np.zeros(99), form="WAV")[:30], ["--stream", "-"], "WAV header"),
        (b"", ["--stream", "-"], "No audio"),
        (b"", ["--stream", "missing.wav"], "missing.wav"),
        (b"", ["--stream", "-", "--format=srt"], "--format srt"),
        (b"", ["--stream"], "one source"),
        (b"", ["-"], "add --stream"),
    ],
    ids=range(8),
)
def test_the_command_refuses_what_it_cannot_hear(model, cli, pipe, data, arguments, message):
    pipe(data)
    assert message in cli("transcribe", "--checkpoint", model, *arguments, status=2).err


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx") / "live"
    assert main(["export", f"--checkpoint={model}", "--format=onnx", f"--out={out}", LIVE, GREEDY]) == 0
    return out


def test_an_export_streams_as_its_checkpoint_does(model, exported, talk):
    ours, theirs = (
        [(one.text, one.start, one.end) for one in finals(recognizer.stream(), talk[:-32_123])]
        for recognizer in (kospeech.load(model, LIVE, GREEDY), kospeech.load(exported))
    )
    assert ours == theirs != []
    with pytest.raises(KospeechError, match=r"chunks of 0\.32 s"):
        kospeech.load(exported, "decode.chunk_seconds=null")


def test_sherpa_onnxs_online_recogniser_gives_our_text_on_several_streams_at_once(exported, clips):
    files = str(exported / "tokens.txt"), str(exported / "model.onnx")
    sherpa = sherpa_onnx.OnlineRecognizer.from_nemo_ctc(*files, num_threads=1, feature_dim=40)
    clips = [np.pad(clip, (0, -len(clip) % 5120 + 5120 + 480)) for clip in clips]
    streams = [sherpa.create_stream() for _ in clips]
    for stream, clip in zip(streams, clips, strict=True):
        stream.accept_waveform(16000, clip)
    ours = kospeech.load(exported).backend.front_end.extract(clips[0])
    np.testing.assert_allclose(streams[0].get_frames(0, 50), ours[:50].ravel(), atol=0.01)
    while ready := list(filter(sherpa.is_ready, streams)):
        sherpa.decode_streams(ready)
    found = [" ".join(from_jamo(sherpa.get_result(stream)).split()) for stream in streams]
    recognizer = kospeech.load(exported, NO_PAUSES)
    wanted = [recognizer.stream().feed(clip).partial for clip in clips]
    assert sum(map(Levenshtein.distance, found, wanted)) <= 1  # It does not round the features to fp16.
    assert len(set(found)) == len(clips)
