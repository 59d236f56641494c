# The top-level settings and their defaults. docs/settings.md describes each one.
defaults:
  - layout: native
  - launcher: local
  - _self_

name: null # the recipe's file name
action: run
output_dir: null # sup_data/<corpus>/<recipe>

corpus:
  path: null # the bundled sample
  format: null # detected
  min_duration: null
  max_duration: 600
  limit: null

split:
  valid: 0.05
  test: 0.05
  by: clip

keep: # rules on manifest fields, as in keep.min.duration=2
  min: {}
  max: {}
  one_of: {}

language: auto # the corpus's own, else what Whisper detects, else English
sample_rate: 22050
hop_length: 256
repair: true
stages: {}

workers: auto
device: auto
shard:
  index: null
  count: null
max_failed: 0.05
timeout: 600
prune_absent: false
