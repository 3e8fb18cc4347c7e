import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

from kospeech.cli.arguments import add_checkpoint, positive, split_overrides
from kospeech.cli.outputs import add_output, output_guard, protect_store, recipe_inputs
from kospeech.errors import KospeechError
from kospeech.files.text import stream_lines
from kospeech.text.notation import NotationSettings, is_in_notation, strip_notation

DECIDING_LINES = 20_000
"""Whether a file is in AI Hub's notation is decided from so many."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "texts",
        nargs="*",
        metavar="TEXT",
        help="a file of a sentence a line, also as .gz, .bz2 or .xz; or a KEY=VALUE setting",
    )
    add_output(parser, "--out", required=True, metavar="FILE")
    parser.add_argument(
        "--order", type=positive, metavar="N", help="by default, the checkpoint's decode.lm_order"
    )
    parser.add_argument(
        "--transcripts", action="store_true", help="use the run's training transcripts besides TEXT"
    )
    parser.add_argument(
        "--min-count", type=positive, default=1, metavar="N", help="leave out n-grams that occur less often"
    )
    parser.add_argument(
        "--max-ngrams", type=positive, metavar="N", help="leave out the rarest beyond N; by default 10000000"
    )


def run(args: argparse.Namespace) -> None:
    from kospeech.decoding.counting import Pruning
    from kospeech.inference import SavedModel
    from kospeech.inference.language_models import fit_language_model, save_language_model
    from kospeech.training.restoring import restore

    names, overrides = split_overrides(args.texts)
    guard = output_guard(args, overrides)
    guard.protect(map(Path, names))
    guard.claim(args.out, "a language model")
    if args.order:
        overrides.append(f"decode.lm_order={args.order}")
    saved = SavedModel.open(args.checkpoint, overrides)
    saved.expect("speech")
    recipe, task, _ = restore(replace(saved, runtime="torch"))
    order = recipe.decode.lm_order
    guard.protect(recipe_inputs(recipe))
    texts: Iterable[str] = []
    if args.transcripts or not names:
        texts = task.training_texts()
        protect_store(guard, task.store)
    if missing := [name for name in names if not Path(name).exists()]:
        raise KospeechError(f"There is no file {missing[0]}. Check the path.")
    pruning, sentences = Pruning(args.min_count, args.max_ngrams or Pruning.max_ngrams), count()
    texts = chain(texts, *(_sentences(Path(name), recipe.text) for name in names))
    model = fit_language_model(
        (text for text, _ in zip(texts, sentences, strict=False)), task.tokenizer, order, pruning
    )
    save_language_model(args.out, model, task.tokenizer)
    print(
        f"Learnt {order}-grams from {next(sentences):,} sentences, and kept "
        f"{sum(len(level.keys) for level in model.levels):,}. Use them with decode.lm={args.out}"
    )


def _sentences(path: Path, notation: NotationSettings) -> Iterator[str]:
    lines = (line for _, line in stream_lines(path))
    opening = list(islice(lines, DECIDING_LINES))
    if notation.notation == "auto" and not is_in_notation(opening):
        notation = notation.for_plain_text()
    texts = filter(None, (strip_notation(line, notation) for line in chain(opening, lines)))
    if (first := next(texts, None)) is None:
        raise KospeechError(f"{path} holds no text. Give a file with a sentence on each line.")
    yield first
    yield from texts
