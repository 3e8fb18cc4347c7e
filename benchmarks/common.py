"""What the benchmarks share."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def command(name: str, *arguments: object) -> list[str]:
    return [sys.executable, str(ROOT / "bin" / f"{name}.py"), *map(str, arguments)]


def run_json(name: str, *arguments: object) -> dict:
    """Run a kospeech command, and return what it prints with --json."""
    done = subprocess.run(command(name, *arguments, "--json"), capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def read_metrics(run: Path) -> list[dict]:
    """The whole lines of a run's log, which may be being written."""
    path = run / "metrics.jsonl"
    return [json.loads(line) for line in (path.read_bytes().split(b"\n")[:-1] if path.exists() else ())]


def print_hardware() -> None:
    import torch

    name = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", platform.machine())
    print(f"{name}, {os.cpu_count()} cores, {torch.get_num_threads()} threads, torch {torch.__version__}")
