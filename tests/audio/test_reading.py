from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from kospeech.audio.io import reading
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds, read_audio, stream_audio, to_mono_16k
from kospeech.errors import UnusableUtterance
from tests.corpora.savings import zipped


def tone(rate=16000, seconds=1.0, hertz=440):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)).astype(np.float32)


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.3, 0.3, round(16000 * seconds)).astype(np.float32)


def read(path, locator=None, **settings):
    return read_audio(AudioLocator(str(path), **(locator or {})), AudioSettings(**settings))


def reason(path, locator=None, **settings):
    with pytest.raises(UnusableUtterance) as caught:
        read(path, locator, **settings)
    return caught.value.reason


def assert_is_the_tone(samples):
    assert (samples.dtype, samples.shape) == (np.float32, (16000,))
    np.testing.assert_allclose(samples[1000:-1000], tone()[1000:-1000], atol=0.06)


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        *(("a.wav", "WAV", each) for each in ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW", "ALAW"]),
        ("a.flac", "FLAC", None),
        ("a.ogg", "OGG", "VORBIS"),
        ("a.opus", "OGG", "OPUS"),
        ("a.mp3", "MP3", None),
        ("a.pcm", "WAV", None),
        ("a.raw", "WAV", None),
    ],
)
def test_every_format_and_rate_gives_the_same_sound(name, container, subtype, rate, tmp_path):
    soundfile.write(tmp_path / name, np.stack([tone(rate)] * 2, axis=1), rate, subtype, format=container)
    assert_is_the_tone(read(tmp_path / name))
    assert estimate_seconds(AudioLocator(str(tmp_path / name)), AudioSettings()) == 1.0


@pytest.mark.parametrize(
    ("encoding", "subtype", "endian"),
    [
        ("s16le", "PCM_16", "LITTLE"),
        ("s16be", "PCM_16", "BIG"),
        ("mulaw", "ULAW", None),
        ("alaw", "ALAW", None),
    ],
)
def test_raw_telephone_audio_is_read_as_the_settings_say(encoding, subtype, endian, tmp_path):
    soundfile.write(tmp_path / "a.pcm", tone(8000), 8000, subtype, endian, "RAW")
    assert_is_the_tone(read(tmp_path / "a.pcm", pcm_rate=8000, pcm_encoding=encoding))


def test_raw_samples_that_look_like_an_mp3_and_end_in_a_spare_byte_are_read_as_they_are(tmp_path):
    data = b"\xff\xfb\x90\x00" * 100
    (tmp_path / "a.pcm").write_bytes(data + b"\1")
    np.testing.assert_array_equal(read(tmp_path / "a.pcm"), np.frombuffer(data, "<i2") / 32768)


def test_a_channel_is_picked_by_the_locator_or_else_by_the_settings(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(hertz=900), tone()], axis=1), 16000)
    assert_is_the_tone(read(tmp_path / "a.wav", channel=1))
    assert_is_the_tone(read(tmp_path / "a.wav", {"channel": 1}, channel=0))
    assert reason(tmp_path / "a.wav", channel=2) == "no such channel"


def test_m4a_is_read_from_a_file_or_a_zip_and_rejected_when_cut_short(tmp_path):
    (tmp_path / "clips").mkdir()
    clip = encoded(tmp_path / "clips/a.m4a", tone(48000), "aac", movflags="faststart")
    assert np.abs(np.fft.rfft(read(clip)[:16000])).argmax() == 440
    np.testing.assert_array_equal(
        read(zipped(clip.parent, tmp_path / "a.zip"), {"member": "a.m4a"}), read(clip)
    )
    assert reason(clip, max_seconds=0.5) == "audio too long"
    clip.write_bytes(clip.read_bytes()[:-3000])
    assert reason(clip) in ("truncated audio", "unreadable audio")


@pytest.mark.parametrize("kind", ["flac", "mp3"])
def test_a_stream_that_states_no_length_is_read_to_its_end(kind, tmp_path):
    samples = np.concatenate([np.zeros(48000, np.float32), noise(6)])
    options = {} if kind == "flac" else {"write_xing": "0"}
    data = bytearray(encoded(tmp_path / "piped", samples, kind, kind, **options).read_bytes())
    if kind == "flac":
        data[22:26] = bytes(4)  # Its count of samples.
    (tmp_path / "piped").write_bytes(data)
    assert len(read(tmp_path / "piped")) / 16000 == pytest.approx(3, abs=0.15)


def encoded(path, samples, codec, container=None, rate=48000, **options):
    with av.open(str(path), "w", container, options) as file:
        track = file.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        for packet in (*track.encode(frame), *track.encode(None)):
            file.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.aac", "aac"), ("a.mkv", "flac"), ("a.webm", "libopus"), ("a.flv", "aac")],
)
def test_the_sound_of_a_video_is_read_with_no_ffmpeg_program(name, codec, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    samples = read(encoded(tmp_path / name, tone(48000, seconds=13), codec))
    assert len(samples) / 16000 == pytest.approx(13, abs=0.1)
    assert np.abs(np.fft.rfft(samples[16000:32000])).argmax() == 440
    assert estimate_seconds(AudioLocator(str(tmp_path / name)), AudioSettings()) == pytest.approx(13, rel=0.2)


def test_a_video_that_was_cut_off_is_not_taken_for_a_short_one(tmp_path):
    path = encoded(tmp_path / "a.webm", noise(15), "libopus")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert reason(path) == "truncated audio"


def test_a_stream_that_changes_its_rate_is_read_whole(tmp_path):
    parts = (encoded(tmp_path / f"{rate}.aac", tone(rate, 2), "aac", rate=rate) for rate in (48000, 22050))
    (tmp_path / "a.aac").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(read(tmp_path / "a.aac")) / 16000 == pytest.approx(4, abs=0.2)


def test_mp3_files_that_were_joined_with_their_tags_are_read_whole(tmp_path):
    part = encoded(tmp_path / "part.mp3", tone(48000, 2), "mp3", write_xing="0").read_bytes()
    (tmp_path / "a.mp3").write_bytes(part + part + b"LYRICSBEGIN" + b"la" * 200 + b"LYRICS200")
    assert len(read(tmp_path / "a.mp3")) / 16000 == pytest.approx(4, abs=0.15)


def test_a_playlist_that_poses_as_audio_opens_nothing(tmp_path):
    encoded(tmp_path / "real.m4a", tone(48000), "aac")
    (tmp_path / "a.m4a").write_bytes(b"ID3\4\0\0\0\0\0\0ffconcat version 1.0\nfile real.m4a\n")
    assert reason(tmp_path / "a.m4a") == "unreadable audio"


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3"])
def test_a_truncated_file_is_not_taken_for_a_short_one(name, tmp_path):
    path = tmp_path / name
    soundfile.write(path, noise(5), 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert reason(path) == "truncated audio"
    with pytest.raises(UnusableUtterance, match="truncated"):
        list(stream_audio(path, AudioSettings()))


def test_a_wav_that_was_written_to_a_pipe_is_not_truncated(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(), 16000)
    data = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:])
    assert_is_the_tone(read(tmp_path / "a.wav"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "missing audio"),
        (b"", "empty audio"),
        (b"<html>Not found</html>", "unreadable audio"),
        (np.zeros(0), "empty audio"),
        (np.full(800, 0.25), "silent audio"),
        (np.array([0.1, np.nan, 0.2]), "NaN in audio"),
        (np.array([0.1, np.inf, 0.2]), "NaN in audio"),
        (tone(seconds=3), "audio too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_clip_is_rejected_with_its_reason(content, expected, tmp_path):
    if isinstance(content, bytes):
        (tmp_path / "a.wav").write_bytes(content)
    elif content is not None:
        soundfile.write(tmp_path / "a.wav", content, 16000, "FLOAT")
    assert reason(tmp_path / "a.wav", max_seconds=2.0) == expected


def test_an_unreadable_clip_is_estimated_at_zero_seconds(tmp_path):
    assert estimate_seconds(AudioLocator(str(tmp_path / "absent.wav")), AudioSettings()) == 0.0


@pytest.mark.parametrize("name", ["a.wav", "a.ogg"])
def test_segments_are_cut_from_a_recording_that_is_longer_than_a_clip_may_be(name, tmp_path):
    soundfile.write(tmp_path / name, noise(4), 16000)
    whole = read(tmp_path / name)

    def segment(start):
        return read(tmp_path / name, {"start": start, "end": start + 1.0}, max_seconds=2.0)

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(np.concatenate(list(pool.map(segment, [0.0, 1.0, 2.0, 3.0]))), whole)
    assert len(segment(3.25)) == 12000
    for start, end in [(3.9, 5.0), (2.0, 1.0)]:
        assert reason(tmp_path / name, {"start": start, "end": end}) == "segment outside its recording"


def test_consecutive_segments_decode_their_recording_once(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.ogg", noise(3), 16000)
    decodings, read_whole = [], reading._read_whole
    monkeypatch.setattr(reading, "_read_whole", lambda *given: decodings.append(given) or read_whole(*given))
    for start in (0.0, 1.0, 2.0):
        read(tmp_path / "a.ogg", {"start": start, "end": start + 1.0})
    assert len(decodings) == 1


def test_a_long_recording_streams_in_blocks_with_no_seams_and_may_be_silent(tmp_path):
    samples = np.concatenate([tone(48000, seconds=15), np.zeros(48000 * 15, np.float32)])
    soundfile.write(tmp_path / "a.wav", samples, 48000, "FLOAT")
    blocks = list(stream_audio(tmp_path / "a.wav", AudioSettings(max_seconds=1.0)))
    assert len(blocks) > 2
    np.testing.assert_allclose(np.concatenate(blocks), to_mono_16k(samples, 48000), atol=1e-5)


def test_integer_samples_in_memory_are_scaled():
    assert_is_the_tone(to_mono_16k((tone(44100) * 32768).astype(np.int16), 44100))


def test_trimming_removes_the_silence_at_both_ends(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.pad(tone(), 16000), 16000)
    assert 16000 <= len(read(tmp_path / "a.wav", trim_silence=True)) < 18000
