extends: las.yaml
plugins: [my_plugin.py]
run: {dir: runs/my_plugin}
text: {unit: jamo}
model: {name: stacked_lstm, stack: 3}
criterion: {name: focal_ctc}
