import os

os.environ["OMP_NUM_THREADS"] = "1"  # As in the processes that tests start: gradients depend on it.

import pytest

from kospeech.cli import main


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """transformers reads the types of torch.cuda as it loads, so it must load before a GPU is faked."""
    if any("test_gpu" in argument for argument in config.args):
        from transformers import WhisperModel  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def record_of_outputs(tmp_path_factory):
    """The tests leave the user's own record and cache alone."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["KOSPEECH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    from tests.support import copy_sample

    return copy_sample(tmp_path_factory.mktemp("corpus") / "tiny", {"train": 25, "dev": 5, "test": 6})


@pytest.fixture(scope="session")
def store(corpus, tmp_path_factory):
    from tests.support import TINY

    folder = tmp_path_factory.mktemp("store")
    assert main(["prepare", str(corpus), "--out", str(folder), "--config", str(TINY)]) == 0
    return folder


@pytest.fixture
def new_run(store, tmp_path):
    from tests.support import Run

    return lambda *overrides, name="run", corpus=store: Run(tmp_path / name, corpus, *overrides)


@pytest.fixture(scope="session")
def learnt(corpus, tmp_path_factory):
    """A finished run whose model has learnt the tiny corpus's training split by heart."""
    from tests.support import NO_DROPOUT, Run

    run = Run(tmp_path_factory.mktemp("learnt") / "run", corpus, *NO_DROPOUT)
    sizes = "model.subsampler={name: conv1d, channels: 64}", "model.encoder.size=48", "model.decoder.size=32"
    plain = "dataset.augment_ratio=0", "decode.max_tokens_per_second=30", "features.mels=40"
    budget = (
        "train.max_updates=300",
        "train.eval_every=100",
        "train.checkpoint_every=100",
        "train.keep_best=3",
    )
    run.train(*sizes, *plain, *budget, "optimizer={name: muon, lr: 1e-2}", "batching.max_seconds=12")
    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder. Returns what it printed, after checking its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run
