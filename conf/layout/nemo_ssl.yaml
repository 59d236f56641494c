_target_: preprocess.store.layouts.nemo.Nemo
task: ssl
