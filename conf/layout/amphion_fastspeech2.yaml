_target_: preprocess.store.layouts.amphion.Amphion
task: fastspeech2
