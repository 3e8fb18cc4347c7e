"""Small sources of noise beside text."""

import numpy as np


def recordings(folder, texts, seconds=1.0):
    """Noise beside text, each clip unlike the others."""
    for number, (name, text) in enumerate(texts.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.random.default_rng(number).integers(-3000, 3000, int(16000 * seconds), "<i2").tofile(
            folder / f"{name}.pcm"
        )
        (folder / f"{name}.txt").write_text(text, "utf-8")
    return folder


def numbered(count):
    return {f"c{n:03}": f"문장 {n}" for n in range(count)}
