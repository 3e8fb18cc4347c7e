# Fine-tunes whisper-base on a few hours of speech. It then runs without its 30-second pad.
# It trains on the real length of each clip, for about 20 minutes of a CPU. Set data.corpus.
# It needs the extra kospeech[whisper]. The rate is 2e-5, or 5e-4 with model.lora_rank, unless you set optimizer.lr.
run:
  dir: runs/whisper
model:
  name: whisper
  pretrained: openai/whisper-base
augment:
  speed: 0.1
  warp: 0.05
  band_masks: 1
  max_mask_bands: 10
  max_mask_seconds: 0.1
  join: {share: 0.5}
criterion:
  label_smoothing: 0
batching:
  max_seconds: 40
loader:
  workers: 1
optimizer:
  weight_decay: 0.01
schedule:
  warmup: 0.05
train:
  max_updates: 277
  clip_norm: 1
  eval_every: 200
  log_every: 20
  keep_last: 1
decode:
  beam: 4
