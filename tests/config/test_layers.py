"""What a later file or an override does to the settings before it, and how a value is read."""

import pytest
import yaml

from kospeech.config import parse_overrides
from kospeech.errors import KospeechError
from kospeech.training import load_recipe


@pytest.mark.parametrize(
    ("section", "name", "key", "value"),
    [
        ("optimizer", "muon", "lr", 2e-3),
        ("schedule", "three_stage", "warmup", 0.2),
        ("criterion", "cross_entropy", "label_smoothing", 0.2),
        ("features", "whisper", "mels", 40),
        ("model.encoder", "conformer", "layers", 1),
        ("model.subsampler", "vgg", "channels", 8),
    ],
)
def test_a_short_form_keeps_its_name_under_an_override(section, name, key, value, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"extends: las.yaml\n{section}: {name}\n")
    from_file = load_recipe(tmp_path / "mine.yaml", [f"{section}.{key}={value}"])
    typed = [f"{section}={name}", f"{section}.{key}={value}"]
    for recipe in (from_file, load_recipe("las", typed), load_recipe("las", typed[::-1])):
        settings = recipe.plain()
        for part in section.split("."):
            settings = settings[part]
        assert (settings["name"], settings[key]) == (name, value)


@pytest.mark.parametrize("text", ["2026_12_26", "1.10", "1e5", "+7", "True", "007", "2026"])
def test_a_setting_for_text_gets_what_was_typed(text, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        f"run: {{dir: {text}}}\ndata: {{corpus: [{text}], columns: {{text: {text}}}}}"
    )
    typed = [f"run.dir={text}", f"data.corpus={text}", f"data.columns.text={text}"]
    for recipe in (load_recipe(tmp_path / "mine.yaml"), load_recipe(None, typed)):
        assert (recipe.run.dir, recipe.data.corpus, recipe.data.columns.text) == (text, [text], text)


def test_other_settings_and_programs_still_get_plain_values():
    overrides = ["train.max_updates=1_000", "train.compile=True", "optimizer.lr=1e-4", "run.dir=[원천]"]
    recipe = load_recipe(None, overrides)
    assert (recipe.train.max_updates, recipe.optimizer.lr, recipe.run.dir) == (1000, 1e-4, "[원천]")
    assert recipe.train.compile is parse_overrides(overrides)["train"]["compile"] is True
    assert "lr: 0.0001" in yaml.safe_dump(parse_overrides(overrides))
    with pytest.raises(KospeechError, match="should be a valid integer, but is True"):
        load_recipe(None, ["train.max_updates=true"])


@pytest.mark.parametrize(
    ("override", "weight"),
    [
        ("criterion.name=cross_entropy", 0),
        ("criterion=cross_entropy", 0),
        ("criterion.ctc_weight=1", 1),
        ("model.name=ctc", 1),
    ],
)
def test_a_recipe_decodes_with_the_outputs_that_an_override_leaves_it(override, weight, capsys):
    recipe = load_recipe("las_small", [override])
    assert recipe.decode.weigh(recipe.trained_heads) == {"ctc" if weight else "decoder": 1}
    assert "decode.ctc_weight=0.7 does not apply with" in capsys.readouterr().err


def test_a_clash_within_one_command_is_still_refused_and_no_key_is_suggested_for_itself():
    with pytest.raises(KospeechError, match="Unknown setting") as raised:
        load_recipe("las_small", ["criterion.name=cross_entropy", "criterion.ctc_weight=0.5"])
    assert "Did you mean 'criterion.ctc_weight'" not in str(raised.value)
    with pytest.raises(KospeechError, match="needs a CTC output"):
        load_recipe("las_small", ["criterion.name=cross_entropy", "decode.ctc_weight=0.5"])


def test_a_misspelt_key_is_not_dropped_with_an_outdated_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("optimizer: {lrr: 1e-5}")
    with pytest.raises(KospeechError, match=r"Did you mean 'optimizer\.lr'"):
        load_recipe(tmp_path / "mine.yaml", ["optimizer.name=muon"])
