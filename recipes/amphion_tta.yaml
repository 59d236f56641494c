# The tta recipe, laid out for Amphion's AudioLDM and its autoencoder
defaults: [tta, _self_]
layout: amphion_tta
