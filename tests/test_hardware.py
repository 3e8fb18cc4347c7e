import pytest
import torch

from kospeech import KospeechError
from kospeech.hardware import pick_device


def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(monkeypatch, capsys):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand much more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", launch)
    assert pick_device("auto") == torch.device("cpu")
    assert "no kernel image" in capsys.readouterr().err
    with pytest.raises(KospeechError, match=r"GPU 0 \(CUDA error: no kernel image is available\)"):
        pick_device("cuda")
