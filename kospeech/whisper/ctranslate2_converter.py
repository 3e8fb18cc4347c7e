"""Converting a Whisper for CTranslate2, with int8 weights that do not overflow without VNNI."""

from pathlib import Path

import numpy as np
from ctranslate2.converters import TransformersConverter


class Converter(TransformersConverter):
    def write_int8(self, folder: Path) -> None:
        """As `convert`, which has no setting for how the weights are rounded."""
        spec = self._load()
        spec.validate()
        # They are copied because `optimize` scales them in place.
        whole = {
            name: one.numpy().copy() for name, one in spec.variables().items() if name.endswith("weight")
        }
        spec.optimize("int8")
        variables = spec.variables()
        for name, weight in whole.items():
            if (scale := variables.get(f"{name}_scale")) is not None:
                rows = weight.reshape(len(weight), -1)
                scale.numpy()[:] = scales = _safe_scales(rows)
                variables[name].numpy()[:] = np.rint(rows * scales[:, None]).reshape(weight.shape)
        folder.mkdir(exist_ok=True)
        spec.save(str(folder))


def _safe_scales(rows: np.ndarray) -> np.ndarray:
    """A CPU that lacks VNNI adds the products of two neighbours in 16 bits, with inputs of up to 255.

    So not only each weight must fit in a byte, but also its sum with the next.
    """
    reach = np.maximum(np.abs(rows).max(1), np.abs(rows[:, 1:] + rows[:, :-1]).max(1))
    return 127 / reach.clip(min=1e-12)
