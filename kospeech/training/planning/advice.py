"""What to change, given a profile."""

from collections.abc import Iterator

from kospeech.config import flatten
from kospeech.hardware import pick_device, pick_precision
from kospeech.training.planning.profiling import Profile
from kospeech.training.recipe import Recipe


def advise(found: Profile, recipe: Recipe) -> Iterator[str]:
    """Each is a finding and its remedy, and names only settings that this recipe has."""
    settings, phases = dict(flatten(recipe.plain())), found.phases
    if phases["waiting"] > 0.02:
        remedy = f"Raise loader.workers (now {recipe.loader.workers}), or move the store to a local disk."
        if settings.get("data.store_features") is False:
            remedy = f"Set data.store_features=true. {remedy}"
        yield f"{phases['waiting']:.0%} of an update is spent waiting for data. {remedy}"
    if (padding := max(found.padding.values())) > 0.15 and recipe.batching.strategy != "joint":
        yield f"Up to {padding:.0%} of a batch is padding. Set batching.strategy=joint."
    elif padding > 0.25:
        yield f"Up to {padding:.0%} of a batch is padding. So small a corpus needs smaller batches."
    if found.precision == "fp32" != (fastest := pick_precision("auto", pick_device(recipe.train.device))):
        yield f"This device is faster in {fastest} than in fp32. Set train.precision=auto."
    larger = "Make the batches larger, or raise train.accumulate."
    if recipe.train.update_seconds:
        larger = "Raise train.update_seconds."
    if phases["optimizer"] > 0.2:
        yield f"The optimizer takes {phases['optimizer']:.0%} of an update. {larger}"
    if found.device == "cuda" and found.seconds_an_update < 0.1 and recipe.batching.max_seconds != "auto":
        yield "Updates this short may leave the GPU idle. Make the batches larger."
    for key, value in settings.items():
        if key.endswith(".cell") and value == "gru" and found.device == "cpu":
            yield f"A GRU has no fast kernel on a CPU. Set {key}=lstm."
        if key.endswith(".attention") and value == "location":
            yield f"Location-aware attention trains a step at a time. Set {key}=multi_head."
        if key.endswith(".teacher_forcing") and value < 1:
            yield f"With teacher forcing below 1, the decoder trains a step at a time. Set {key}=1."
        if value == "vgg" and (share := found.operations.get("convolutions", 0)) > 0.3:
            yield f"Convolutions are {share:.0%} of the work. Set {key}=conv2d, which needs far fewer."
