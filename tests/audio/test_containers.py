"""Recordings as they really come. Each holds tones, so a test can say what is heard at which second."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from kospeech.audio.io.conversion import convert_blocks, join
from kospeech.audio.io.locator import AudioLocator, FileContent
from kospeech.audio.io.piped import is_file, read_pipe
from kospeech.audio.io.reading import AudioSettings, read_audio, stream_audio, to_mono_16k
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.inference.recordings import Recordings
from tests.support import ROOT, clips_in, read_jsonl

LOW, HIGH = 400, 1000


def tone(hertz, seconds=2, rate=16000):
    return (0.4 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)).astype(np.float32)


def muxed(container, codec, *tracks, rate=16000, picture=None, default=0, **options):
    """A track gives the pitch of a two-second tone for each start. A picture is shown at the time given."""
    with av.open(file := io.BytesIO(), "w", container, options) as out:
        video = None if picture is None else out.add_stream("mpeg4", 25, width=16, height=16)
        streams, packets = [out.add_stream(codec, rate, layout="mono") for _ in tracks], []
        for number, (stream, track) in enumerate(zip(streams, tracks, strict=True)):
            stream.bit_rate, stream.disposition = 32000, int(number == default)
            for start, hertz in track.items():
                for place, samples in enumerate(tone(hertz, rate=rate).reshape(100, 1, -1)):
                    frame = av.AudioFrame.from_ndarray(samples, "flt", "mono")
                    frame.rate, frame.time_base = rate, Fraction(1, rate)
                    frame.pts = round((start + place / 50) * rate)
                    packets += stream.encode(frame)
            packets += stream.encode()
        if video:
            (frame := av.VideoFrame(16, 16, "yuv420p")).pts = 25 * picture
            packets += video.encode(frame) + video.encode()
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def written(samples, form, subtype=None, rate=16000):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=form)
    return file.getvalue()


def samples_of(data, **settings):
    return join(stream_audio(FileContent(data), AudioSettings(**settings)))


def pitches(samples):
    """The pitch in the middle of each second, or 0 for silence."""
    middles = (samples[start + 4000 : start + 12000] for start in range(0, len(samples) - 8000, 16000))
    return [2 * int(np.abs(np.fft.rfft(one, 8000)).argmax()) * bool(one.std() > 0.02) for one in middles]


def heard(data, **settings):
    return pitches(samples_of(data, **settings))


def damaged(data, size=200):
    place = len(data) // 3
    return data[:place] + np.random.default_rng(0).bytes(size) + data[place + size :]


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.3ga", "3gp", "aac"),
        ("a.wma", "asf", "wmav2"),
        ("a.aiff", "aiff", "pcm_s16be"),
        ("a.caf", "caf", "alac"),
        ("a.avi", "avi", "mp3"),
        ("a.ts", "mpegts", "mp2"),
        ("a.mpg", "mpeg", "mp2"),
        ("a.wav", "wav", "mp3"),
        ("a.mp2", "mp2", "mp2"),
        ("no suffix", "mpegts", "aac"),
        ("a.dat", "adts", "aac"),
    ],
)
def test_an_ordinary_format_is_found_in_a_folder_and_read(name, container, codec, tmp_path, capsys):
    (tmp_path / name).write_bytes(data := muxed(container, codec, {0: LOW, 2: HIGH}))
    (tmp_path / "code.ts").write_text("Good = 1;" * 200)
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (found,) = Recordings().find(str(tmp_path))
    assert pitches(read_audio(AudioLocator(str(found.path)), AudioSettings())) == [LOW, LOW, HIGH, HIGH]
    assert heard(data) == [LOW, LOW, HIGH, HIGH]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("mark", "mode", "size"), [(b"#!AMR\n", 7, 31), (b"#!AMR-WB\n", 2, 32)])
def test_amr_keeps_the_time_of_its_pauses(mark, mode, size, capsys):
    draw = np.random.default_rng(0)
    sound = b"".join(bytes([mode << 3 | 4]) + draw.bytes(size) for _ in range(50))
    samples = samples_of(2 * (mark + sound + b"\x7c" * 100 + sound))
    assert len(samples) == 8 * 16000
    assert [bool(second[800:-800].any()) for second in samples.reshape(8, -1)] == 2 * [1, 0, 0, 1]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("container", "origin"),
    [("mp4", 0), ("matroska", 0), ("mpegts", 0), ("mpegts", 50_000), ("mpegts", 95_438)],
)
def test_sound_that_starts_late_or_stops_for_a_while_keeps_its_time(container, origin):
    """The last clock wraps around in the middle."""
    data = muxed(container, "aac", {origin + 2: LOW, origin + 7: HIGH}, picture=origin, pes_payload_size="0")
    assert heard(data) == [0, 0, LOW, LOW, 0, 0, 0, HIGH, HIGH]


def test_an_absurd_gap_is_closed_and_named(capsys):
    assert heard(muxed("matroska", "pcm_s16le", {0: LOW, 10**7: HIGH})) == [LOW, LOW, HIGH, HIGH]
    assert "jumps by 9,999,998 s at 2.0 s" in capsys.readouterr().err


def test_one_wrong_timestamp_moves_nothing():
    data = bytearray(muxed("mpegts", "aac", {0: LOW, 2: HIGH}, pes_payload_size="0"))
    data[data.index(b"\0\0\1\xc0", len(data) // 3) + 11] += 100  # Its time is 18 seconds later.
    assert heard(bytes(data)) == [LOW, LOW, HIGH, HIGH]


def test_sound_that_runs_ahead_of_its_clock_is_brought_back_and_not_cut():
    starts = {round(1.984 * place, 3): LOW for place in range(20)}
    assert len(samples_of(muxed("matroska", "pcm_s16le", starts))) / 16000 == pytest.approx(39.7, abs=0.11)


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("mp3", "mp3", {}),
        ("mp3", "mp3", {"id3v2_version": "0"}),
        ("mp3", "mp3", {"write_xing": "0"}),
        ("ogg", "libopus", {}),
        ("adts", "aac", {}),
        ("mpegts", "aac", {}),
        ("wav", "pcm_s16le", {}),
        ("flac", "flac", {}),
    ],
)
def test_files_of_any_rates_that_were_joined_are_read_whole(container, codec, options, capsys):
    parts = (LOW, 16000), (HIGH, 48000), (LOW, 24000)
    data = b"".join(muxed(container, codec, {0: hertz}, rate=rate, **options) for hertz, rate in parts)
    assert heard(data) == [LOW, LOW, HIGH, HIGH, LOW, LOW]
    assert "jumps" not in capsys.readouterr().err


@pytest.mark.parametrize("declared", [0, 16000, 2**32 - 1])
def test_a_wav_whose_recorder_died_is_read_to_its_end(declared, tmp_path):
    data = written(tone(LOW), "WAV")
    sizes = (min(size, 2**32 - 1).to_bytes(4, "little") for size in (declared + 36, declared))
    (tmp_path / "a.wav").write_bytes(b"RIFF" + next(sizes) + data[8:40] + next(sizes) + data[44:])
    np.testing.assert_array_equal(samples_of((tmp_path / "a.wav").read_bytes()), samples_of(data))
    assert len(read_audio(AudioLocator(str(tmp_path / "a.wav"), start=1, end=2), AudioSettings())) == 16000


@pytest.mark.parametrize(
    "tail", [b"LIST\x10\0\0\0INFOISFT\4\0\0\0abc\0", b"cue \4\0\0\0\0\0\0\0", b"TAG" * 43]
)
def test_what_follows_the_sound_of_a_wav_is_not_heard(tail):
    assert len(samples_of(written(tone(LOW), "WAV") + tail)) == 32000


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp4", "aac"), ("adts", "aac"), ("mp3", "mp3"), ("flac", "flac"), ("ogg", "libopus")],
)
def test_damage_costs_only_its_own_time_and_is_named(container, codec, capsys):
    data = muxed(container, codec, {0: LOW, 2: LOW, 4: LOW, 6: HIGH}, page_duration="200000")
    whole, samples = samples_of(data), samples_of(damaged(data, 1500))
    assert len(samples) == pytest.approx(len(whole), abs=2400)
    assert pitches(samples)[-2:] == [HIGH, HIGH]
    assert "could not be decoded" in capsys.readouterr().err


def test_only_the_segment_that_damage_spoils_is_rejected(tmp_path):
    (path := tmp_path / "a.m4a").write_bytes(damaged(muxed("mp4", "aac", {0: LOW, 2: LOW, 4: HIGH}), 3000))
    assert pitches(read_audio(AudioLocator(str(path), start=4, end=6), AudioSettings())) == [HIGH, HIGH]
    with pytest.raises(UnusableUtterance, match="damaged audio"):
        read_audio(AudioLocator(str(path), start=1, end=4), AudioSettings())


def test_the_default_track_is_read_unless_another_is_chosen():
    data = muxed("matroska", "aac", {0: LOW}, {0: HIGH}, default=1)
    assert (heard(data), heard(data, track=0)) == ([HIGH, HIGH], [LOW, LOW])
    with pytest.raises(UnusableUtterance, match=r"audio\.track=2 of 2"):
        heard(data, track=2)


def test_a_track_that_nobody_chose_leaves_a_stores_settings_as_they_were():
    assert "track" not in AudioSettings().plain()
    assert AudioSettings(**AudioSettings(track=0).plain()).track == 0


@pytest.mark.parametrize("piece", [160, 10**6])
def test_a_side_that_is_upside_down_does_not_cancel_the_other(piece):
    speech = np.concatenate([np.zeros(40000, np.float32), *clips_in(ROOT / "data/sample/test", 2)])
    hiss = np.random.default_rng(0).normal(0, 1e-3, (len(speech), 2))
    sides = np.stack([speech, -0.8 * np.roll(speech, 1)], 1) + hiss
    sides = np.concatenate([np.stack([tone(LOW)] * 2, 1), sides]).astype(np.float32)
    mono = join(convert_blocks(np.split(sides, range(piece, len(sides), piece)), 16000, None))
    np.testing.assert_array_equal(mono[:32000], tone(LOW))
    assert np.corrcoef(mono[32000:], speech)[0, 1] > 0.97


def test_two_voices_on_their_own_sides_are_simply_mixed():
    sides = np.stack([clip[:16000] for clip in clips_in(ROOT / "data/sample/test", 2)], 1)
    np.testing.assert_array_equal(to_mono_16k(sides, 16000), sides.mean(1))


@pytest.mark.parametrize(("container", "codec"), [("mp3", "mp3"), ("adts", "aac"), ("mpegts", "mp2")])
@pytest.mark.parametrize("first", [0, 940])
def test_compressed_audio_in_a_pipe_is_not_taken_for_pcm(container, codec, first):
    data = muxed(container, codec, {0: LOW, 2: HIGH}, id3v2_version="0")[first:]
    with pytest.raises(KospeechError, match="neither WAV nor PCM"):
        read_pipe(io.BufferedReader(io.BytesIO(data)), AudioSettings())


def test_pcm_that_begins_as_a_frame_does_is_still_pcm():
    for clip in clips_in(ROOT / "data/sample/test", 8):
        assert not is_file(b"\xff\xfb\x90\0" + (clip[:4000] * 32767).astype("<i2").tobytes())


def test_a_video_is_cut_into_clips_that_match_its_subtitles(cli, tmp_path):
    (folder := tmp_path / "talks").mkdir()
    (folder / "a.ts").write_bytes(muxed("mpegts", "aac", {903: LOW, 905: HIGH}, picture=900))
    cues = "1\n00:00:03,000 --> 00:00:05,000\n낮은 소리\n\n2\n00:00:05,000 --> 00:00:07,000\n높은 소리\n"
    (folder / "a.srt").write_text(cues, "utf-8")
    cli("prepare", folder, "--out", tmp_path / "store")
    found = {
        one["text"]: read_audio(
            AudioLocator(one["audio"], start=one["start"], end=one["end"]), AudioSettings()
        )
        for one in read_jsonl(tmp_path / "store/manifest.jsonl")
    }
    assert {text: pitches(clip) for text, clip in found.items()} == {
        "낮은 소리": [LOW, LOW],
        "높은 소리": [HIGH, HIGH],
    }
