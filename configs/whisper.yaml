# Tunes whisper-base with its cached pad, and fits the budget to the hours of speech. Set data.corpus.
# It needs the extra kospeech[whisper]. --plan shows the budget, the learning rate and any LoRA adapters.
run:
  dir: runs/whisper
model:
  name: whisper
  pretrained: openai/whisper-base
  lora_rank: auto
# Masks and changes of speed made the model worse on other kinds of speech.
augment:
  band_masks: 0
  time_masks_per_second: 0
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
  fit_to_corpus: true
  patience: 3
  clip_norm: 1
  log_every: 20
  keep_last: 1
decode:
  beam: 4
