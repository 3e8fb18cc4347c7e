# A Conformer with a Transformer decoder and CTC, for KsponSpeech on a GPU.
# Set data.corpus.
# Its sizes and rates are conventional ones: no CER on the full corpus has been measured.
extends: las_ksponspeech.yaml
run:
  dir: runs/conformer_ksponspeech
augment:
  speed: 0.1
model:
  subsampler: {name: conv2d, channels: 128}
  encoder: {name: conformer, size: 256, layers: 12, heads: 4, expansion: 8, kernel: 31, norm: utterance}
  decoder: {name: transformer, size: 256, layers: 6, heads: 4, expansion: 8}
criterion:
  silence_penalty: 4
optimizer:
  lr: 1e-3
schedule:
  warmup: 0.05
train:
  max_epochs: 40
  update_seconds: 800
decode:
  beam: 10
