"""Converting a Whisper for CTranslate2, with int8 weights that do not overflow without VNNI."""

from pathlib import Path

from ctranslate2.converters import TransformersConverter

from kospeech.whisper.int8.rounding import round_rows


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
                rounded, scale.numpy()[:] = round_rows(weight.reshape(len(weight), -1))
                variables[name].numpy()[:] = rounded.reshape(weight.shape)
        folder.mkdir(exist_ok=True)
        spec.save(str(folder))
