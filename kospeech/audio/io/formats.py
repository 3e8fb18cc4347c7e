"""The names and the first bytes by which a file is known to hold sound."""

import re


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


RAW_SUFFIXES = _suffixes("pcm raw")
AUDIO_SUFFIXES = RAW_SUFFIXES | _suffixes(
    "wav flac ogg oga opus spx mp3 mp2 m4a m4b aac amr awb 3ga wma aif aiff aifc caf au sph w64 ac3 mka weba"
)
VIDEO_SUFFIXES = _suffixes("mp4 m4v mov 3gp 3gpp 3g2 mkv webm flv avi wmv asf mpg mpeg vob ts mts m2ts ogv")

MPEG_FRAME = re.compile(rb"\xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd]")
"""The start of a frame of MP2, MP3 or AAC. PCM often holds these two bytes too."""

_MARK = re.compile(
    rb"RIFF....(?:WAVE|AVI )|RF64|riff.\x91|OggS|fLaC|ID3[\2-\4]|FORM....AIF|caff\0|\.snd|NIST_1A"
    rb"|#!AMR|FLV\x01"
    rb"|\x1aE\xdf\xa3|0&\xb2\x75\x8e\x66|\0\0\x01\xba"  # Matroska, ASF and MPEG-PS
    rb"|....ftyp(?!hei|mif1|avif|crx )"  # Photographs use MP4's boxes too.
    rb"|(?:.{4})?G[\0-\x5f].[\x10-\x3f].{184}(?:(?:.{4})?G.{187}){3}",  # MPEG-TS and M2TS
    re.DOTALL,
)


def has_mark(head: bytes) -> bool:
    """Whether these first bytes are those of an audio file or a video. MPEG-TS shows in the first 800."""
    return bool(_MARK.match(head))
