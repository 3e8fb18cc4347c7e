"""`metrics.jsonl`, `skipped.jsonl` and TensorBoard, which a resume cuts back to its checkpoint."""

import html
import io
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary as summaries

from kospeech.files.writing import explain_write_errors, json_line

METRICS = "metrics.jsonl"
SKIPPED = "skipped.jsonl"
_EVENTS = "events.out.tfevents.{}.kospeech"


class Logs:
    """Writes directly. TensorBoard's own writer uses a thread, whose death on a full disk is a hang."""

    def __init__(self, folder: Path) -> None:
        """Nothing is written until `open`, which only the leading rank calls."""
        self.folder, self._events, self._skipped = folder, "", set[str]()

    def open(self, sizes: Mapping[str, int], update: int) -> None:
        """Drop whatever was logged after the files had `sizes`, at `update`."""
        for path in self._files():
            if path.name not in sizes:
                path.unlink()
            elif path.stat().st_size > sizes[path.name]:
                os.truncate(path, sizes[path.name])
        if (skipped := self.folder / SKIPPED).exists():
            self._skipped = {json.loads(line)["id"] for line in skipped.read_bytes().splitlines()}
        self._events = _EVENTS.format(f"{time.time():.6f}")
        self._event(file_version="brain.Event:2")
        # A TensorBoard that is already running has read the events that were cut, and forgets them on this.
        self._event(step=update + 1, session_log=SessionLog(status=SessionLog.START))

    def metrics(self, split: str, update: int, epoch: int, values: Mapping[str, float]) -> None:
        self._append(METRICS, json_line({"update": update, "epoch": epoch, "split": split, **values}))
        scalars = [Summary.Value(tag=f"{split}/{name}", simple_value=value) for name, value in values.items()]
        self._event(step=update, summary=Summary(value=scalars))

    def samples(self, update: int, pairs: list[tuple[str, str]]) -> None:
        # TensorBoard reads Markdown, which leaves the inside of an HTML block alone.
        lines = "\n\n".join(f"REF {reference}\nHYP {output}" for reference, output in pairs)
        self._event(step=update, summary=summaries.text("dev/samples", f"<pre>{html.escape(lines)}</pre>"))

    def picture(self, update: int, name: str, png: bytes) -> None:
        value = Summary.Value(tag=f"dev/{name}", image=Summary.Image(encoded_image_string=png))
        self._event(step=update, summary=Summary(value=[value]))

    def skipped(self, update: int, clip: str, reason: str) -> bool:
        """List a clip that went bad, and say whether it is news."""
        if clip in self._skipped:
            return False
        self._skipped.add(clip)
        self._append(SKIPPED, json_line({"id": clip, "update": update, "reason": reason}))
        return True

    def sizes(self) -> dict[str, int]:
        """Put the logs on the disk, and return their sizes for a checkpoint."""
        for path in self._files():
            with explain_write_errors(path), path.open("ab") as file:
                os.fsync(file.fileno())
        return {path.name: path.stat().st_size for path in self._files()}

    def _files(self) -> list[Path]:
        return [
            path for pattern in (METRICS, SKIPPED, _EVENTS.format("*")) for path in self.folder.glob(pattern)
        ]

    def _event(self, **fields: Any) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._append(self._events, record.getvalue())

    def _append(self, name: str, data: bytes) -> None:
        if self._events:
            with explain_write_errors(path := self.folder / name), path.open("ab") as file:
                file.write(data)
