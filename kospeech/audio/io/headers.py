"""Files that hold more or less than their header says, which decoders read in part and without complaint."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

from kospeech.audio.io.formats import MPEG_FRAME
from kospeech.errors import UnusableUtterance

UNKNOWN_SIZE = 0x7FFF0000  # A program that writes to a pipe declares about 2 or 4 GB.

_SCAN_BYTES = 1 << 16
_ID3V1_BYTES = 128
_ID3 = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.DOTALL)
_MP3_INDEX = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_METADATA = b"LIST", b"id3 ", b"ID3", b"TAG", b"APET", b"RIFF"


def joined_files(stream: BinaryIO, head: bytes, size: int) -> list[tuple[int, int]]:
    """The first byte of each file that was joined into this one, as by `cat`, and the one after its last."""
    if head.startswith(b"OggS"):
        # The streams of one file, such as its picture and its sound, all begin on its first pages.
        pages = pairwise(_places(stream, b"OggS\0\2"))
        starts = [page for before, page in pages if page > _after_ogg_page(stream, before)]
    elif head.startswith(b"ID3") or MPEG_FRAME.match(head):
        tags = (tag for tag in _places(stream, b"ID3", _after_tags(stream, 0)) if _begins_frames(stream, tag))
        starts = list({_after_tags(stream, tag): tag for tag in reversed(list(tags))}.values())[::-1]
    elif head.startswith(b"RIFF"):
        starts, start = [], 0
        while head.startswith(b"RIFF") and (start := start + 8 + _little(head[4:8])) < size:
            head = read_at(stream, start, 8)
            starts += [start] if head.startswith(b"RIFF") else []
    elif head.startswith((b"#!AMR", b"fLaC")):
        starts = list(_places(stream, head[:8] if head.startswith(b"fLaC") else head[:5], 1))
    else:
        starts = []
    return list(pairwise([0, *starts, size]))


def wav_outgrew_header(stream: BinaryIO, size: int) -> bool:
    """Whether sound follows the declared end, as when a recorder died. Raises if the file ends too soon."""
    place = 12
    while len(chunk := read_at(stream, place, 8)) == 8 and not chunk.startswith(b"data"):
        if not _CHUNK_NAME.match(chunk):
            return False
        place += 8 + _little(chunk[4:]) + chunk[4] % 2
    declared, found = _little(chunk[4:]), size - place - 8
    if len(chunk) == 8 and declared < UNKNOWN_SIZE:
        check_whole(found, declared)
    end = place + 8 + declared
    # Not every writer pads a chunk to an even length.
    return size - end >= 8 and not any(_is_chunk(stream, end + pad, size) for pad in {0, declared % 2})


def is_indexed_mp3(stream: BinaryIO, size: int) -> bool:
    """Whether it begins with an index that covers all of it. Raises if the file ends too soon."""
    start = _after_tags(stream, 0)
    if not (MPEG_FRAME.match(frame := read_at(stream, start, 64)) and (index := _MP3_INDEX.search(frame))):
        return False
    declared = int.from_bytes(index[1])
    check_whole(size, declared * 99 // 100)  # Encoders differ in which tags and frames they count.
    return size - start <= declared + _ID3V1_BYTES


def check_whole(found: int, declared: int) -> None:
    if found + 1 < declared:
        raise UnusableUtterance("truncated audio", f"it has {found:,} of {declared:,} bytes")


def _is_chunk(stream: BinaryIO, place: int, size: int) -> bool:
    chunk = read_at(stream, place, 8)
    fits = place + 8 + _little(chunk[4:]) <= size
    return chunk.startswith(_METADATA) or (fits and bool(_CHUNK_NAME.match(chunk)))


def _begins_frames(stream: BinaryIO, tag: int) -> bool:
    return (end := _after_tags(stream, tag)) > tag and bool(MPEG_FRAME.match(read_at(stream, end, 2)))


def _after_tags(stream: BinaryIO, place: int) -> int:
    while _ID3.match(header := read_at(stream, place, 10)):
        place += 10 + sum(byte << 7 * digit for digit, byte in enumerate(header[:5:-1]))
    return place


def _after_ogg_page(stream: BinaryIO, page: int) -> int:
    count, *lengths = read_at(stream, page + 26, 256) or b"\0"
    return page + 27 + count + sum(lengths[:count])


def _places(stream: BinaryIO, mark: bytes, start: int = 0) -> Iterator[int]:
    while True:
        data, found = read_at(stream, start, _SCAN_BYTES + len(mark) - 1), -1
        while (found := data.find(mark, found + 1)) >= 0:
            yield start + found
        if len(data) < _SCAN_BYTES:
            return
        start += _SCAN_BYTES


def read_at(stream: BinaryIO, place: int, count: int) -> bytes:
    stream.seek(place)
    return stream.read(count)


def _little(data: bytes) -> int:
    return int.from_bytes(data, "little")
