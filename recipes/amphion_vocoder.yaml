# The vocoder recipe, laid out for Amphion's GAN vocoders
defaults: [vocoder, _self_]
layout: amphion_vocoder
