# A model that trains in milliseconds, with every source of randomness switched on.
augment: {speed: 0.1, warp: 0.1}
text: {unit: jamo}
features: {mels: 16}
model:
  name: encoder_decoder
  subsampler: {name: conv2d, channels: 2}
  encoder: {name: listener, size: 8, layers: 2}
  decoder: {name: speller, size: 16, heads: 2}
batching: {max_seconds: 6}
loader: {workers: 3}
decode: {max_tokens_per_second: 5}
train: {max_updates: 12, eval_every: 6, log_every: 2, checkpoint_every: 3, device: cpu}
