import json
from dataclasses import replace

import pytest

from kospeech.training.planning import profiling
from kospeech.training.planning.profiling import advise
from tests.support import TINY

HEALTHY = profiling.Profile(
    "cpu", "bf16", 9, 1.0, 50.0, {"waiting": 0.0, "optimizer": 0.05}, {}, {"source": 0.01, "target": 0.01}
)


def test_a_profile_accounts_for_the_whole_update_and_leaves_no_run(new_run, cli, monkeypatch):
    monkeypatch.setattr(profiling, "MOST_UPDATES", 3)
    monkeypatch.setattr(profiling, "TRACED_UPDATES", 1)
    run = new_run("batching.strategy=random", "batching.size=25", "criterion.teacher_forcing=0.9")
    found = json.loads(cli("train", "--config", TINY, "--profile", "--json", *run.overrides).out)
    assert found["phases"].keys() == {"waiting", "forward", "backward", "optimizer"}
    assert min(found["phases"].values()) > 0
    assert found["operations"].keys() >= {"convolutions", "CTC", "matrix products"}
    assert any("criterion.teacher_forcing=1" in line for line in found["advice"])
    del found["advice"]
    monkeypatch.setattr(profiling, "profile", lambda _: profiling.Profile(**found))
    assert "What to change" in cli("train", "--config", TINY, "--profile", *run.overrides).out
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("changes", "settings", "expected"),
    [
        ({"phases": {"waiting": 0.3, "optimizer": 0}}, ["data.store_features=false"], "store_features=true"),
        ({"phases": {"waiting": 0, "optimizer": 0.4}}, [], "train.accumulate"),
        ({"padding": {"source": 0.7}}, ["batching.strategy=random"], "batching.strategy=joint"),
        ({"phases": {"waiting": 0, "optimizer": 0.4}}, ["train.update_seconds=9"], "train.update_seconds"),
        ({}, ["model.encoder.cell=gru"], "model.encoder.cell=lstm"),
        ({"operations": {"convolutions": 0.5}}, ["model.subsampler=vgg"], "model.subsampler.name=conv2d"),
    ],
)
def test_advice_names_the_setting_that_would_help(new_run, changes, settings, expected):
    assert list(advise(HEALTHY, new_run().recipe())) == []
    (line,) = advise(replace(HEALTHY, **changes), new_run().recipe(*settings))
    assert expected in line
