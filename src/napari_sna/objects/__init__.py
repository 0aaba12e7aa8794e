"""Instance segmentation: a network predicts affinities, and the engine groups them."""
