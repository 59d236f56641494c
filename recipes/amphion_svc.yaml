# The svc recipe, laid out for Amphion's singing voice conversion
defaults: [svc, _self_]
layout: amphion_svc
repair: false # the mean of the channels at its own level, as Amphion reads it
