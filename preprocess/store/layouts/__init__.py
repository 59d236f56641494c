"""One file for each way to arrange an output directory. ``conf/layout`` names them."""
