"""Pretrained encoders. ``checkpoint`` and ``geometry`` import neither torch nor transformers; the rest do."""
