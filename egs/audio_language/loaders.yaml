# Relative paths start at this file's folder. A dataset is Audio Flamingo JSON, an output directory or any corpus.
tokenizer: google-t5/t5-small
batch_size: 4
global_weight: 1.0

train:
  austen: {path: ../sample/austen, weight: 0.5, prompt: Transcribe the speech.} # a weight is passes per epoch
  cards: {path: ../sample/cards, weight: 2, prompt: "Which cards are named?"}
valid:
  cards: {path: ../sample/cards, prompt: "Which cards are named?"} # a path under two keys is split between them
max_eval_items: 64

items:
  window_seconds: 10
  max_windows: 3
  peak_scale: true
  quantize: true
