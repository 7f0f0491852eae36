footprint_sources = files('footprint.c')
