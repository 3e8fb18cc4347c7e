# A small Conformer, the best from scratch on a few hours of speech and a CPU.
# It trains for about half an hour. Set data.corpus.
run:
  dir: runs/small_corpus
text:
  unit: jamo
augment:
  speed: 0.15
  warp: 0.12
  time_masks_per_second: 1.2
  max_mask_seconds: 0.15
model:
  name: encoder_decoder
  subsampler: {name: conv2d, channels: 16}
  encoder: {name: conformer, size: 144, layers: 4, expansion: 2, window: 16, dropout: 0.15, norm: utterance}
  decoder: {name: speller, size: 128, dropout: 0.2}
criterion:
  ctc_weight: 0.7
  silence_penalty: 4
batching:
  max_seconds: 50
loader:
  workers: 1
optimizer:
  name: muon
  lr: 4e-3
  weight_decay: 0.08
schedule:
  warmup: 0.03
train:
  max_updates: 5400
  eval_every: 400
  keep_best: 5
decode:
  beam: 20
  ctc_weight: 0.7
  lm: transcripts
  lm_order: 8
  lm_weight: 0.6
  length_penalty: 1.3
