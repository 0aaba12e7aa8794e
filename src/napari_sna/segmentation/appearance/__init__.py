"""The default model: superpixels merge by their histograms, boundaries and sizes."""
