"""Choosing the device and the precision, and setting the process up for speed."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Literal

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from kospeech.console import warn
from kospeech.errors import KospeechError

Precision = Literal["auto", "fp32", "bf16", "fp16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str = "auto", local_rank: int = 0) -> torch.device:
    """`auto` is this rank's GPU if torch can compute on it, and otherwise the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    kind, _, number = name.partition(":")
    if kind not in ("auto", "cuda") or (number and not number.isdecimal()):
        raise KospeechError(f"The device should be auto, cpu, cuda or cuda:N, but is '{name}'.")
    index = int(number) if number else local_rank
    if index >= torch.cuda.device_count():
        raise KospeechError(
            f"There is no GPU {index}: torch sees {torch.cuda.device_count()}. "
            "Start one process for each GPU, or choose the device cpu."
        )
    if (fault := _fault_of(device := torch.device("cuda", index))) is None:
        return device
    problem = f"torch {torch.__version__} cannot compute on GPU {index} ({fault})."
    remedy = "To use that GPU, install a build of torch that supports it, from https://pytorch.org."
    if kind == "cuda":
        raise KospeechError(f"{problem} {remedy}")
    warn(f"{problem} The CPU is used instead. {remedy}")
    return torch.device("cpu")


def memory_of(name: str) -> int:
    """In bytes, of the device that `name` stands for. It does not start to use a GPU."""
    import psutil

    if name != "cpu" and torch.cuda.is_available():
        return min(torch.cuda.get_device_properties(n).total_memory for n in range(torch.cuda.device_count()))
    return psutil.virtual_memory().total


def _fault_of(gpu: torch.device) -> str | None:
    """torch lists a GPU that it has no kernels for, and fails only when one is launched."""
    try:
        torch.ones(1, device=gpu).add_(1).item()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0]
    return None


def tune_process(device: torch.device) -> None:
    """Set the whole process up for work on `device`. Training does this, and loading a model must not."""
    keep_freed_memory()
    if device.type == "cuda":
        torch.cuda.set_device(device.index)
        # cuDNN's attention plans again for every new shape, and nearly every batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)


def pick_precision(name: Precision, device: torch.device, key: str = "train.precision") -> str:
    """`auto` is reduced precision wherever the hardware is faster with it."""
    if device.type == "cuda":
        capability = torch.cuda.get_device_capability(device)[0]
        fastest = "bf16" if capability >= 8 else "fp16" if capability == 7 else "fp32"
        usable = {"fp32", "fp16", fastest}
    else:
        fastest = "bf16" if _cpu_has_bf16() else "fp32"
        usable = {"fp32", fastest}
    if name != "auto" and name not in usable:
        raise KospeechError(f"This {device.type} device has no fast {name}. Set {key}={fastest}.")
    return fastest if name == "auto" else name


def autocast(device: torch.device, precision: str) -> AbstractContextManager[object]:
    reduced = precision != "fp32"
    return torch.autocast(device.type, DTYPES[precision] if reduced else None, enabled=reduced)


@contextmanager
def decoding_in(device: torch.device, precision: str) -> Iterator[None]:
    """Autocast, without cuDNN's attention, which in half precision would plan again at every step."""
    is_half_on_gpu = device.type == "cuda" and precision != "fp32"
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with autocast(device, precision), sdpa_kernel(kernels) if is_half_on_gpu else nullcontext():
        yield


def compile_layers(model: torch.nn.Module) -> None:
    """Compile each module that says `compiles_well`: a layer of many small operations, and no RNN."""
    for module in model.modules():
        if getattr(module, "compiles_well", False):
            module.compile(dynamic=True)
            for inner in module.modules():
                if isinstance(inner, torch.nn.Conv2d):  # Its gradient would be compiled for every length.
                    inner.forward = torch.compiler.disable(inner.forward)  # type: ignore[method-assign]


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A copy for which the host does not wait. From memory that is not pinned, the driver could make it."""
    if device.type == "cuda" and tensor.is_cpu and not tensor.is_pinned():
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def wait_for(device: torch.device) -> None:
    """Let the device finish its queued work, so that a clock measures it."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def keep_freed_memory() -> None:
    """Stop glibc from handing large tensors back to the kernel, only to fault them in again next step."""
    # oneDNN keeps a kernel for each of the last 1,024 shapes. Shapes seldom return, and the old kernels split
    # up the heap, which then grows for hours. One update's worth is enough: in bf16, every product has one.
    for variable in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "256" if _cpu_has_bf16_instructions() else "32")
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arenas = -1, -3, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 1 << 30)
        libc.mallopt(trim_threshold, (1 << 31) - 1)
        libc.mallopt(arenas, 1)  # A loader thread's own heap would hand its memory back all the same.


def _cpu_has_bf16_instructions() -> bool:
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@cache
def _cpu_has_bf16() -> bool:
    if not _cpu_has_bf16_instructions():
        return False
    try:  # The instructions are not enough: this build of torch must be able to use them.
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), torch.autocast("cpu", torch.bfloat16):
            torch.nn.LSTM(4, 4)(torch.zeros(2, 1, 4))[0].sum().backward()
    except RuntimeError:
        return False
    return True
