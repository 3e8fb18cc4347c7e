"""Converting a Whisper for CTranslate2, with int8 weights that are safe on every CPU."""

from pathlib import Path

import numpy as np
from ctranslate2.converters import TransformersConverter

NARROWING = 64 / 127
"""A CPU that lacks VNNI adds two products in 16 bits. With inputs up to 255, weights over 64 overflow."""


class Converter(TransformersConverter):
    def write(self, folder: Path, quantization: str | None) -> None:
        """As `convert`, which has no setting for the range of the weights."""
        spec = self._load()
        spec.validate()
        spec.optimize(quantization)
        # A variable that is shared with another is only that one's name.
        variables = {name: one for name, one in spec.variables().items() if not isinstance(one, str)}
        for name, variable in variables.items():
            if name.endswith("weight_scale"):
                scale, weight = variable.numpy(), variables[name.removesuffix("_scale")].numpy()
                scale *= NARROWING
                weight[:] = np.rint(weight * np.float32(NARROWING))
        folder.mkdir(exist_ok=True)
        spec.save(str(folder))
