import pytest

from kospeech.config import bundled
from kospeech.errors import KospeechError
from kospeech.training import load_recipe


def recipe_of(tmp_path, text, *overrides, encoding="utf-8"):
    (tmp_path / "recipe.yaml").write_bytes(text.encode(encoding))
    return load_recipe(tmp_path / "recipe.yaml", overrides)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("train.max_update=5", "Did you mean 'train.max_updates'"),
        ("trian.max_updates=5", "Did you mean 'train'"),
        ("lr=1e-3", "Did you mean 'optimizer.lr'"),
        ("model.encoder.layer=2", "Did you mean 'model.encoder.layers'"),
        (
            "model.encoder.name=confomer",
            "model.encoder: Unknown encoder 'confomer'. Did you mean 'conformer'",
        ),
        ("batching.strategy=join", "Did you mean 'joint'"),
        ("text.unit=jammo", "Did you mean 'jamo'"),
        ("train.max_updates=many", "train.max_updates: should be a valid integer, but is 'many'"),
        ("train.max_updates=true", "train.max_updates"),
        ("optimizer.lr=-1", "optimizer.lr: should be greater than 0"),
        ("batching.max_seconds=0", "batching.max_seconds: should be a positive number or 'auto'"),
        ("train=3", "train: should be a section"),
        ("model.encoder.pyramid=9", "should be less than layers"),
        ("model.decoder.heads=7", "number of heads"),
        ("criterion.ctc_weight=0 decode.ctc_weight=0.5", "needs a CTC output"),
        ("model.name=ctc decode.ctc_weight=0", "needs a decoder"),
        ("model.name=ctc criterion.ctc_weight=0.3", "criterion.ctc_weight=0.3 needs a decoder"),
        ("text.unit=jamo text.vocabulary=v.csv", "clashes with text.unit=jamo"),
        ("plugins=nowhere.py", "there is no file"),
        ("beam", "Write key=value"),
    ],
)
def test_a_mistake_is_refused_by_its_key(override, expected):
    with pytest.raises(KospeechError) as refusal:
        load_recipe("las", override.split())
    assert expected in str(refusal.value)


def test_scalars_are_read_as_yaml_1_2_reads_them(tmp_path):
    recipe = recipe_of(tmp_path, "optimizer: {lr: 1e-4}\nrun: {dir: 000010}\ndata: {corpus: no}\ntrain:\n")
    assert (recipe.optimizer.lr, recipe.run.dir, recipe.data.corpus) == (1e-4, "000010", ["no"])


@pytest.mark.parametrize("path", ["[원천]자료", "a #1/b", "C:\\data", "x: y", "2024", "a=b"])
def test_an_override_that_is_a_path_stays_as_it_was_typed(path):
    assert load_recipe(None, [f"data.corpus={path}"]).data.corpus == [path]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding):
    recipe = recipe_of(tmp_path, "# 설정\r\n\r\ndata:\r\n  corpus: 말뭉치\r\n", encoding=encoding)
    assert recipe.data.corpus == ["말뭉치"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("run:\n  seed: 1\n  seed: 2\n", "line 3: the key 'seed' is given twice"),
        ("run:\n\tseed: 1\n", "line 2.*not tabs"),
        ("run: !!python/object/apply:os.getcwd []\n", "line 1"),
        ("a: &a [1]\nb: [" + "*a, " * 30 + "]", "aliases"),
        ("a: &a {b: *a}", "its own anchor"),
        ("a: " + "[" * 5000, "levels"),
        ("extends: recipe.yaml\n", "extends itself"),
        ("extends: gone.yaml\n", "no config file.*las.yaml"),
        ("seed:1\n", "space after the colon"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, expected):
    with pytest.raises(KospeechError, match=expected):
        recipe_of(tmp_path, text)


def test_a_file_changes_only_what_it_names_in_the_recipe_that_it_extends(tmp_path):
    base, recipe = (
        load_recipe("las"),
        recipe_of(tmp_path, "extends: las.yaml\nmodel.encoder.layers: 5\naugment:\n"),
    )
    assert recipe.augment == base.augment
    assert (recipe.model.encoder.layers, recipe.model.encoder.size) == (5, base.model.encoder.size)


def test_naming_another_component_drops_the_old_one_s_settings():
    encoder = load_recipe("las", ["model.encoder.layers=1", "model.encoder.name=conformer"]).model.encoder
    assert (encoder.name, encoder.layers, encoder.size) == ("conformer", 1, 256)


def test_a_new_budget_replaces_the_recipe_s_own():
    train = load_recipe("las", ["train.max_minutes=15", "train.max_epochs=3"]).train
    assert (train.max_updates, train.max_minutes, train.max_epochs) == (None, 15, 3)


TESTED_ELSEWHERE = {"whisper", "whisper_turbo", "pretrained_listener"}
TESTED_ELSEWHERE |= {"spoken_to_written", "spoken_to_written_lstm"}
RECIPES = [path for path in sorted(bundled("configs").glob("*.yaml")) if path.stem not in TESTED_ELSEWHERE]


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_every_bundled_recipe_trains_a_step(path, cli, tmp_path):
    from tests.support import copy_sample, read_jsonl

    corpus = copy_sample(tmp_path / "corpus", {"train": 3, "dev": 1, "test": 1})
    quick = "train.max_updates=1", "train.accumulate=1", "decode.max_tokens_per_second=1", "train.device=cpu"
    cli("train", "--config", path, f"data.corpus={corpus}", "run.dir=run", *quick)
    trained, evaluated = read_jsonl(tmp_path / "run/metrics.jsonl")
    assert trained["loss"] > 0
    assert evaluated["cer"] > 0
    for checkpoint in (tmp_path / "run").glob("*.pt"):  # Those of the large recipes are worth freeing.
        checkpoint.unlink()
