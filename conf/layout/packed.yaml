_target_: preprocess.store.layouts.native.Packed
