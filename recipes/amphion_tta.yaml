# The tta recipe, laid out for Amphion's AudioLDM and its autoencoder
defaults: [tta, _self_]
layout: amphion_tta
repair: false # the mean of the channels at its own level, as Amphion reads it
