# The vocoder recipe, laid out for Amphion's GAN vocoders
defaults: [vocoder, _self_]
layout: amphion_vocoder
repair: false # the mean of the channels at its own level, as Amphion reads it
