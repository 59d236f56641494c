"""A stage of one's own that makes variants: each training clip played slower and faster."""

from dataclasses import dataclass

import soxr

from preprocess.stages import Field, VariantStage


@dataclass(frozen=True)
class Speed(VariantStage):
    speeds: tuple[float, ...] = (0.9, 1.1)
    outputs = (Field("speed"),)

    def variants(self, fields, random):
        return {f"speed{speed:g}": {"speed": speed} for speed in self.speeds}

    def vary(self, samples, sample_rate, fields, random):
        return soxr.resample(samples, sample_rate * fields["speed"], sample_rate)

    def fingerprint(self):
        return {}  # a variant's own field says all that is done to it, so adding a speed redoes no other
