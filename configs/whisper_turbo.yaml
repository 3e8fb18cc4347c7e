# Tunes LoRA adapters on whisper-large-v3-turbo, on a GPU. Set data.corpus.
# Its checkpoints hold only the adapters, so export one before you hand it on.
extends: whisper.yaml
run:
  dir: runs/whisper_turbo
model:
  pretrained: openai/whisper-large-v3-turbo
  lora_rank: 32
  adapters_only: true
batching:
  max_seconds: 120
loader:
  workers: 2
train:
  gradient_checkpointing: true
