# A Conformer that listens live or offline, with a Transformer decoder and CTC, for KsponSpeech on a GPU.
# Set data.corpus.
# Its sizes and rates are conventional ones: no CER on the full corpus has been measured.
extends: conformer_ksponspeech.yaml
run:
  dir: runs/streaming_ksponspeech
features:
  name: live_mel
model:
  encoder: {name: streaming_conformer, size: 256, layers: 12, heads: 4, expansion: 8, kernel: 15, window: 64}
