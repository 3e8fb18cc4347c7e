# Whisper's encoder under a CTC head and a speller. It is fast, exports to ONNX, and invents no sentences.
# It needs the extra kospeech[whisper]. Set data.corpus.
run:
  dir: runs/pretrained_listener
data:
  store_frozen: true
text:
  unit: jamo
augment:
  time_masks_per_second: 1.0
  max_mask_seconds: 0.12
model:
  encoder:
    {name: whisper, pretrained: openai/whisper-base, frozen_layers: 4, cached_pad: true, new_layers: 1, new_size: 192}
  decoder: {name: speller, size: 128, dropout: 0.2}
criterion:
  ctc_weight: 0.7
batching:
  max_seconds: 40
loader:
  workers: 1
optimizer:
  name: muon
  lr: 2e-3
  pretrained_lr: 2e-4
  weight_decay: 0.05
schedule:
  warmup: 0.05
train:
  max_updates: 1600
  frozen_updates: 300
  eval_every: 200
  keep_last: 1
decode:
  beam: 10
  ctc_weight: 0.7
  lm: transcripts
  lm_order: 8
  lm_weight: 0.4
  length_penalty: 1.0
