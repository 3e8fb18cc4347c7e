# A small Conformer that listens live or offline, from scratch on a few hours of speech and a CPU.
# It trains for about half an hour. Set data.corpus.
extends: small_corpus.yaml
run:
  dir: runs/streaming_small
features:
  name: live_mel
model:
  encoder: {name: streaming_conformer, size: 144, layers: 4, expansion: 2, window: 16, dropout: 0.15}
