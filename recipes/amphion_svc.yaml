# The svc recipe, laid out for Amphion's singing voice conversion
defaults: [svc, _self_]
layout: amphion_svc
