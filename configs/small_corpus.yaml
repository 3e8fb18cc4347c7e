run:
  dir: runs/small_corpus
text:
  unit: jamo
augment:
  speed: 0.1
  warp: 0.1
  time_masks_per_second: 1.0
  max_mask_seconds: 0.15
model:
  name: ctc
  subsampler: {name: conv2d, channels: 16}
  encoder: {name: conformer, size: 128, layers: 6, heads: 4, expansion: 2, kernel: 15, window: 16, dropout: 0.1}
batching:
  max_seconds: 60
optimizer:
  name: muon
  lr: 3e-3
  weight_decay: 0.05
schedule:
  warmup: 0.05
train:
  max_minutes: 28
  eval_every: 500
