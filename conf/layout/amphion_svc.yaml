_target_: preprocess.store.layouts.amphion.Amphion
task: svc
